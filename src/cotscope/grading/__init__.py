"""Grading: one item, after its protocol has run, against its truth."""
