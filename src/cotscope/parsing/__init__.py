"""Turn text into values: a model's replies, and the rows of a user's files."""
