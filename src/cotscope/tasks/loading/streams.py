"""An input as a program hands it to the solver: of any length, and read only as far as it is needed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cotscope.errors import UserError, at, unknown
from cotscope.parsing.rows import column_name
from cotscope.parsing.values import NotOfKind, coerce, to_json
from cotscope.tasks import Fold, Task
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.inputs import element_as_text, fields_in, read_input, read_value
from cotscope.tasks.puzzles import Puzzle
from cotscope.tasks.texts import pieces_of


def checked_start(task: Task[Any], given: Any, start: Any) -> Any:
    """The first state: that which the caller gives, or else the task's own."""
    if not isinstance(task, Fold) or (isinstance(task, DataTask) and not task.has_start):
        if start is not None:
            raise UserError(f"{task.name} takes none.", at="start")
        return task.start_of(given) if isinstance(task, Puzzle) else None
    if start is None and task.start is None:
        raise UserError(f"{task.name} has a start for each input. Give it as start=….", at="start")
    with at("start"):
        return task.start if start is None else read_value(start, task.state_kind)


def checked_fields(task: Task[Any], fields: Mapping[str, Any] | None) -> dict[str, str] | None:
    with at("fields"):
        if not isinstance(fields, Mapping | None):
            raise UserError('must be a mapping, such as {"product": "kettle"}.')
        values = {column_name(name): value for name, value in (fields or {}).items()}
        strange = sorted(values.keys() - set(task.row_field_names))
        if strange:
            raise UserError(unknown("field", strange[0], task.row_field_names))
        return fields_in(values, task)


def checked_input(task: Task[Any], elements: Any) -> Any:
    """The input in working order. Where the task can be cut, its elements are checked as they are taken."""
    if isinstance(task, Puzzle):
        return read_input(elements, task)
    if not isinstance(task, Fold):
        with at("input"):
            return read_value(elements if isinstance(elements, str) else list(elements), task.input_kind)
    if isinstance(elements, str) and isinstance(task, DataTask) and task.split_into:
        elements = pieces_of(elements, task.split_into)
    if isinstance(elements, str) and not task.alphabet:
        raise UserError("the input is one text, but must be its elements: a list, or any other iterable.")
    stream = _checked_elements(task, elements)
    # A task that works through its input in another order needs all of it at once.
    in_order = type(task).elements is Fold.elements
    return stream if task.can_be_cut and in_order else task.elements(list(stream))


def _checked_elements(task: Fold[Any, Any], elements: Iterable[Any]) -> Iterator[Any]:
    number = 0
    for number, given in enumerate(elements, 1):
        try:
            element = element_as_text(given, number) if task.in_own_words else coerce(given, task.element_kind)
        except (NotOfKind, TypeError) as error:
            raise UserError(f"{error}.", at=f"element {number:,}") from None
        if task.alphabet and element not in task.alphabet:
            known = ", ".join(map(to_json, task.alphabet))
            raise UserError(f"{to_json(element)[:40]} is not one of {known}.", at=f"element {number:,}")
        yield element
    if not number:
        raise UserError("the input has no elements.")
