"""A sweep that calls an endpoint from this process."""
