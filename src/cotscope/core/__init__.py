"""The types and rules that all parts share: values, σ_φ, params, replies, scores and statistics."""
