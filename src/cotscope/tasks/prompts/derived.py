"""Step templates derived from a task: each chooses what of a step to write down."""

from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from itertools import product
from typing import Any

from cotscope.parsing.values import as_record, fields_of, to_json
from cotscope.tasks.base import Fold, Step, Task, Template

_MOST_FIELDS = 4


@lru_cache(maxsize=64)
def derived_templates(task: Task[Any]) -> dict[str, Template]:
    """The templates that can be made for any fold, by name.

    Each writes the step's number and the element, or leaves them out. Then it writes the state after the step, the
    state before it too, the arithmetic, or one field.
    """
    if not isinstance(task, Fold):
        return {}
    name, show = task.state_name, task.show_state
    states: dict[str, tuple[str, Callable[[Step], str]]] = {
        "after": (f"the whole {name} after it", lambda step: show(step.after)),
        "before-after": (
            f"the {name} before it and the {name} after it",
            lambda step: f"from {show(step.before)} to {show(step.after)}",
        ),
    }
    if task.state_kind in (int, Decimal):
        states["arithmetic"] = (
            f"the arithmetic that leads from the old {name} to the new one",
            lambda step: f"{step.before}{step.after - step.before:+}={step.after}",
        )
    for field in list(fields_of(task.state_kind))[:_MOST_FIELDS]:
        states[f"field-{field}"] = f"the value of {field} after it", partial(_field, field)
    templates = {}
    for (label, (words, write)), element, number in product(states.items(), (True, False), (True, False)):
        words_by_part = {"number": "the step's number"} if number else {}
        if element:
            words_by_part["element"] = "the element"
        writes = f"{', '.join(words_by_part.values())} and {words}" if words_by_part else words
        line = (lambda step, write=write: f"{task.show_element(step.element)} -> {write(step)}") if element else write
        templates["-".join([*words_by_part, label])] = Template(writes, line, numbered=number)
    return templates


def _field(field: str, step: Step) -> str:
    return f"{field} {to_json((as_record(step.after) or {})[field])}"
