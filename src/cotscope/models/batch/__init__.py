"""Batches: the file format, and OpenAI's API for it."""
