"""Memories: what a call of a chain sees of the work before it. Each is one file, and one entry in `PROTOCOLS`."""
