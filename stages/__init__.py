"""The stages of dvc.yaml: read params, call the library, write outputs."""
