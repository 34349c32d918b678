"""Replies that were recorded elsewhere: reading the formats of other tools, and grading what they hold."""
