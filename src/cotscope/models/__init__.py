"""Models and their replies: the only code that talks to a server, and the store that keeps what it said."""
