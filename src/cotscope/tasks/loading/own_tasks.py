"""Catch the faults of a task that a user wrote in Python, before any call."""

import re
from collections.abc import Iterable
from copy import deepcopy
from random import Random
from typing import Any, get_args

from cotscope.errors import UserError
from cotscope.parsing.extraction import extract
from cotscope.parsing.values import Kind, NotOfKind, coerce, fields_of, from_json, to_json
from cotscope.tasks import Fold, Task
from cotscope.tasks.loading.puzzle_checks import check_checker, check_example_move
from cotscope.tasks.own_code import blaming, source_of
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of
from cotscope.tasks.puzzles import Puzzle

_DRAWS = 20
_MOST_BALANCED = 5


def check_task(task: Task[Any]) -> None:
    for needed in ("name", "question", *(["start"] if isinstance(task, Fold) else [])):
        if not hasattr(task, needed):
            raise UserError(f"the task needs a `{needed}`.")
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", str(task.name), re.ASCII) or task.name == "default":
        raise UserError(f'"{task.name}" cannot name the task: use letters, digits and "-", and not "default".')
    for text in ("question",) if isinstance(task, Puzzle) else ("question", "asks"):
        if not isinstance(getattr(task, text), str):
            raise UserError(f"`{text}` must be text. Is there a stray comma after it?")
    if isinstance(task, Puzzle):
        check_example_move(task)
    with blaming(source_of(task)):
        if any(map(_has_float, (task.kind, getattr(task, "state_kind", None)))):
            raise UserError("has a float in its state or answer, so 0.1 + 0.2 would not equal 0.3. Use Decimal.")
        inputs = []
        for seed in range(_DRAWS):
            length = 2 + seed % 4 if isinstance(task, Puzzle) else 1 + seed
            inputs.append(task.instance(Random(seed), length))
            if task.instance(Random(seed), length) != inputs[-1]:
                raise UserError("is not deterministic: one seed drew two inputs. Draw only from the `rng` given.")
            if task.length(inputs[-1]) != length:
                raise UserError(
                    f"`instance` was asked for length {length}, but gave {task.length(inputs[-1])}. Where the length "
                    "is not the number of parts, define `length(instance)`."
                )
        check_inputs(task, inputs)
        if isinstance(task, Puzzle):
            for given in inputs:
                check_checker(task, given)
        if task.balanced and len({to_json(task.truth(given)) for given in inputs}) > _MOST_BALANCED:
            raise UserError(f"sets `balanced`, but has more than {_MOST_BALANCED} answers.")
        for template in (None, *templates_of(task).values()):
            Prompter(task, template, examples=6).opening()


def check_inputs(task: Task[Any], inputs: Iterable[Any]) -> None:
    """Each input, each state on the way and the answer must come back unchanged from how they are written."""
    for given in inputs:
        before = deepcopy((given, getattr(task, "start", None)))
        truth = deepcopy(task.truth(given))
        if (given, getattr(task, "start", None)) != before:
            raise UserError("changes its input or its start state in place. Make a new value instead.")
        if task.truth(given) != truth:
            raise UserError("is not deterministic: one input gave two answers.")
        try:
            same = coerce(from_json(to_json(given)), task.input_kind) == given
        except NotOfKind:
            same = False
        if not same:
            raise UserError(f"the input {to_json(given)[:80]} cannot be read back. Is it of the type declared?")
        _check_read_back(task, "answer", truth, task.kind)
        if isinstance(task, Fold):
            for step in task.steps(given)[:_DRAWS]:
                _check_read_back(task, "state", task.report(step.after), task.kind_of_result(final=False))


def _has_float(kind: Kind) -> bool:
    return kind is float or any(map(_has_float, [*get_args(kind), *fields_of(kind).values()]))


def _check_read_back(task: Task[Any], what: str, value: Any, kind: Any) -> None:
    marker = f"{{Result: {task.show(value)}}}"
    read = extract(marker, kind)
    if read is None or task.normal(read) != value:
        raise UserError(
            f"the {what} {value!r} cannot be read back: {marker[:120]} is read as {read!r}. Use whole numbers, "
            "Decimal, bool, str, lists and records, and declare the types: Fold[Element, State]."
        )
