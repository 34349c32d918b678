"""Tasks and inputs from outside: a user's Python or YAML file, rows of data, and a recipe's description."""
