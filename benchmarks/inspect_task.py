"""The benchmark's prompts as an inspect-ai task. It runs in the peers' environment."""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.solver import generate


@task
def bench() -> Any:
    return Task(dataset=json_dataset("prompts.jsonl"), solver=generate(cache=True))
