"""The settings of a study: the sections of params.yaml, their fields, and how the file is read."""
