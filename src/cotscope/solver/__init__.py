"""Recipes in production: their files, and the solver that runs them."""
