"""What joins a sweep to the study's Prefect flow."""
