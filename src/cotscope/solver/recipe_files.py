"""A recipe as one JSON file. It holds the very prompts that were measured, and neither code nor a key."""

from importlib.metadata import version
from typing import Any

from cotscope.core.params import Model
from cotscope.tasks.described import describe_task
from cotscope.tasks.prompter import Prompter

FORMAT = 1
_NOT_FOR_ASKING = {"weights", "dtype", "prefill", "examples"}


def frozen_wording(prompter: Prompter, name: str | None, model: Model) -> dict[str, Any]:
    """All of a recipe file but its chunk size, its votes and what was measured."""
    settings = model.model_dump(include=model.model_fields_set - _NOT_FOR_ASKING)
    template = prompter.template and {"name": name, "writes": prompter.template.writes}
    return {
        "format": FORMAT,
        "cotscope": version("cotscope"),
        "model": settings,
        "task": describe_task(prompter.task),
        "template": template,
        "layout": "numbered" if prompter.numbered else "flat",
        "prompts": {"opening": prompter.opening(), "chunk": prompter.parts(False), "last": prompter.parts(True)},
    }
