"""A verdict on each claim of the two papers: held, failed or open."""
