"""Policies: the memories of a conversation. Each says what the model is sent in place of the transcript.

To add one, write a `Policy` and its `policy_protocol`, and list that in `PROTOCOLS` in protocols/__init__.py.
"""
