"""A sweep through a batch API or batch files."""
