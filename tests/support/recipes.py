"""Recipe files as a search writes them, for tests that need no search."""

import json

COUNT = ["Count how often a occurs.\n\n", "input", ""]
SUMMARISE = ["So far:\n", "summary", "\n\nNew:\n", "messages", "\n\nSum up."]


def write_recipe(folder, url, model=None, **keys):
    """For `count`, two letters a call."""
    recipe = {"format": 1, "model": {"name": "m", "base_url": url} | (model or {}), "layout": "flat"}
    recipe |= {"task": {"name": "count", "from": "built-in"}, "chunk_size": 2, "votes": 1}
    recipe |= {"prompts": {"opening": [], "chunk": COUNT, "last": COUNT}}
    (folder / "recipe.json").write_text(json.dumps(recipe | keys))
    return folder / "recipe.json"


def write_policy(folder, url, policy, model=None):
    prompts = {"opening": [], "chunk": SUMMARISE, "last": ["", "question", ""]}
    task = {"name": "chat", "from": "conversation"}
    return write_recipe(folder, url, model, format=2, task=task, prompts=prompts, policy=policy)
