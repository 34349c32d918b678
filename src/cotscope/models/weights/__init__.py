"""Probes from a model's weights. Only `source` can be imported without torch and transformers."""
