"""The figures: each paper's own, and those that every experiment gets."""
