"""Probes: hand the model a trace up to some step, and look at the next step alone."""
