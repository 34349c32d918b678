"""What the commands do, beyond calling the library."""
