"""The Prefect server that a study's flow reports to."""
