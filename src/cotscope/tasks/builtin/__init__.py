"""The built-in tasks. Each is one file here, and one name in `BUILT_IN` in tasks/__init__.py."""
