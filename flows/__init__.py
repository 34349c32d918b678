"""Prefect flows. They name, run and publish; the work itself is the library's."""
