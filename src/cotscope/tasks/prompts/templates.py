"""The step templates that a task does not write itself: the neutral one, defaults, and a study's own."""

from collections.abc import Mapping
from typing import Any

from cotscope.errors import UserError
from cotscope.params.sections import StepTemplate
from cotscope.parsing.values import as_record, changed_fields, fields_of, shape_of, to_json
from cotscope.tasks.base import Fold, Step, Task, Template
from cotscope.tasks.wording import check_placeholders, fill, placeholders

_OF_THE_CHANGE = ("changed.name", "changed.before", "changed.after")
_NEUTRAL_OPENING = ["whatever", "helps", "you"]
_NEUTRAL_PADDING = (
    "",
    "most",
    "to continue",
    "to go on",
    "to go on well",
    "to go on with care",
    "to go on with due care",
    "to go on calmly and with care",
    "to go on calmly and with due care",
    "to go on calmly, clearly and with due care",
    "to go on in a calm, clear and careful manner",
)


def templates_of(task: Task[Any], added: Mapping[str, StepTemplate] | None = None) -> dict[str, Template]:
    templates = _defaults(task) | dict(task.templates)
    templates |= {name: _from_params(task, spec) for name, spec in (added or {}).items()}
    words = len(templates["correct"].writes.split()) if "correct" in templates else 0
    padding = _NEUTRAL_PADDING[max(0, min(words - len(_NEUTRAL_OPENING), len(_NEUTRAL_PADDING) - 1))]
    templates.setdefault("neutral", Template(" ".join([*_NEUTRAL_OPENING, padding]).strip(), lambda step: "done"))
    return templates


def worked_lines(template: Template, steps: list[Step]) -> list[str]:
    written = [line for step in steps if template.line and (line := template.line(step))]
    lines = [f"{number}. {line}" if template.numbered else line for number, line in enumerate(written, 1)]
    return [*lines, template.closing(steps[-1].after)] if template.closing and steps else lines


def _defaults(task: Task[Any]) -> dict[str, Template]:
    if not isinstance(task, Fold):
        return {}
    return {
        "correct": Template(
            f"the element and the whole {task.state_name} after it",
            lambda step: f"{task.show_element(step.element)} -> {task.show_state(step.after)}",
        ),
        "incorrect": Template("only the element that you are reading", lambda step: task.show_element(step.element)),
    }


def _from_params(task: Task[Any], spec: StepTemplate) -> Template:
    writes, line = spec.writes.strip().removesuffix("."), spec.line
    if line is None:
        return Template(writes)
    kinds = {"element": None, "before": None, "after": None}
    if isinstance(task, Fold):
        kinds = {"element": task.element_kind, "before": task.state_kind, "after": task.state_kind}
    fields = [f"{name}.{field}" for name, kind in kinds.items() for field in fields_of(kind)]
    is_record = isinstance(task, Fold) and shape_of(task.state_kind) == "record"
    check_placeholders(line, ["number", *kinds, *fields, *(_OF_THE_CHANGE if is_record else ())])
    if not placeholders(line):
        raise UserError(f'the line "{line}" would be the same at every step. Placeholders look like {{{{ after }}}}.')

    def value_of(step: Step, name: str) -> str:
        if name in _OF_THE_CHANGE:
            return _of_the_change(step, name)
        part, _, field = name.partition(".")
        value = getattr(step, part)
        if field:
            value = (as_record(value) or {})[field]
        elif isinstance(task, Fold) and part != "number":
            return task.show_element(value) if part == "element" else task.show_state(value)
        return _as_text(value)

    return Template(writes, lambda step: fill(line.strip(), lambda name: value_of(step, name)))


def _of_the_change(step: Step, placeholder: str) -> str:
    """The name or a value of the field that a step changes. Several are parted by commas."""
    names, part = changed_fields(step.before, step.after), placeholder.removeprefix("changed.")
    if part == "name":
        return ", ".join(names) or "nothing"
    record = as_record(getattr(step, part)) or {}
    return ", ".join(_as_text(record.get(name)) for name in names) or "-"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
