"""From scores to claims: intervals, paired tests and the diagnosis."""
