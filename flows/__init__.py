"""The Prefect flow that asks a model. `generate.py` is the place to start."""
