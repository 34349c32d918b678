"""Traces: writing a faultless one that knows its parts, and reading a model's to find its first wrong step."""
