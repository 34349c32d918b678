"""The inputs of worked examples. They come from seeds of their own, so every study shows the same."""

import re
from collections.abc import Iterator
from random import Random
from typing import Any

from cotscope.tasks.base import Fold, Task
from cotscope.tasks.prompts.templates import templates_of

_CANDIDATES = 200
_NUMBER = re.compile(r"\d+")


def example_inputs(task: Task[Any], count: int, cover_steps: bool) -> Iterator[tuple[Any, Any]]:
    """Each with its start. With `cover_steps`, each is the one of many that shows most kinds of step not yet shown."""
    shown: set[str] = set()
    for index in range(count):
        rng = Random(f"{task.name}-worked-example-{index}")
        if cover_steps and isinstance(task, Fold):
            candidates = [_drawn(task, rng, index) for _ in range(_CANDIDATES)]
            news = [_kinds_of_step(task, candidate) - shown for candidate in candidates]
            most = max(news, key=len)
            shown |= most
            yield candidates[news.index(most)]
        else:
            yield _drawn(task, rng, index)


def _kinds_of_step(task: Fold[Any, Any], example: tuple[Any, Any]) -> set[str]:
    """Steps are of one kind if the task's correct template writes them alike but for their numbers."""
    line = templates_of(task)["correct"].line
    return {_NUMBER.sub("0", line(step) or "") for step in task.walk(*example)} if line else set()


def _drawn(task: Task[Any], rng: Random, index: int) -> tuple[Any, Any]:
    """Most examples of a fold start midway, as chunks do.

    They open with each element in turn, since a small model copies a first step that the examples share.
    """
    length = task.example_lengths[index % len(task.example_lengths)]
    if not isinstance(task, Fold):
        return None, task.instance(rng, length)
    lead = rng.randint(1, 2 * length) if index % 6 not in (1, 2) else 0
    elements = task.elements(task.instance(rng, lead + length))
    if task.alphabet:
        elements[lead] = task.alphabet[index % len(task.alphabet)]
    return task.resume(task.report(task.fold(task.start, elements[:lead]))), elements[lead:]
