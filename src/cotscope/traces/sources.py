"""Where the value in a wrong step may have come from: an older state, another field, or another element."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from cotscope.parsing.values import as_record, changed_fields, to_json, with_fields
from cotscope.scores import Slip
from cotscope.tasks import Fold, Step
from cotscope.traces.alignments import UNSAID, follow

# A place looks like another if at least this many elements before it are the same. More are not compared.
_ALIKE, _MOST_ALIKE = 2, 8
_MOST_STALE = 50


class Origin(NamedTuple):
    """The error that one source would give, and the step that it would come from. The start state is step 0."""

    source: str
    step: int
    error: str


class WrongValue(NamedTuple):
    """A wrong step with all that could explain it, the nearest first."""

    slip: Slip
    origins: list[Origin]

    @property
    def fitting(self) -> Origin | None:
        return next((origin for origin in self.origins if origin.error == self.slip.error), None)


def wrong_value(
    task: Fold[Any, Any], steps: Sequence[Step], at: int, said: tuple[Any, Any], examples: Sequence[Sequence[Step]]
) -> WrongValue | None:
    """Of the step at this index, which wrote the element and the state `said`.

    None unless it names another element, or is off in one number.
    """
    step, (element, state) = steps[at], said
    in_examples = [example[at] for example in examples if at < len(example)]
    value = modulus = None
    if element is not None and element != step.element:
        kind, true, error = "misread", to_json(step.element), to_json(element)
        origins = [Origin(source, other.number, to_json(other.element)) for source, other in _other_places(steps, at)]
        origins += [Origin("example", other.number, to_json(other.element)) for other in in_examples]
    else:
        number = _Number.that_differs(task, step.after, state)
        if not number or not number.is_in(step.before):
            return None
        kind, true, error = "wrong_update", number.gap(step.after, step.before), number.gap(state, step.after)
        value, modulus = to_json(number.of(step.after)), number.modulus
        states = [*_from_other_states(task, steps, at, number)]
        states += [
            (source, other.number, follow(task.step, step.before, other.element))
            for source, other in _other_places(steps, at)
        ]
        states += [("example", other.number, other.after) for other in in_examples]
        origins = [
            Origin(source, place, number.gap(after, step.after))
            for source, place, after in states
            if number.is_in(after)
        ]
    origins = [origin for origin in origins if origin.error != (true if kind == "misread" else "0")]
    fits: dict[str, set[str]] = {}
    for origin in origins:
        fits.setdefault(origin.source, set()).add(origin.error)
    in_order = {source: sorted(errors) for source, errors in fits.items()}
    return WrongValue(Slip(kind, true, error, in_order, value, modulus), origins)


def wrong_answer(task: Fold[Any, Any], steps: Sequence[Step], answer: Any) -> Slip | None:
    """The same for a final state alone, where no step can be read. None unless it is off in one number."""
    true, history = steps[-1].after, [steps[0].before, *(step.after for step in steps)]
    number = _Number.that_differs(task, true, answer)
    if not number or not all(map(number.is_in, history)):
        return None
    others = (_Number(name, None) for name in as_record(true) or () if name != number.field)
    older = [number.gap(history[place], true) for place in _changes(history, number)[1 : _MOST_STALE + 1]]
    errors = {
        "stale_state": older,
        "other_field": [number.shown(other.of(true) - number.of(true)) for other in others if other.is_in(true)],
    }
    fits = {source: sorted(set(its) - {"0"}) for source, its in errors.items()}
    error, value = number.gap(answer, true), to_json(number.of(true))
    return Slip("wrong_answer", next(iter(older), "0"), error, fits, value, number.modulus)


def has_misleading_lookalike(steps: Sequence[Step], at: int) -> bool:
    """Whether a place that looks like the step at this index goes on with another element."""
    places = _other_places(steps, at)
    return any(source == "lookalike" and other.element != steps[at].element for source, other in places)


class _Number(NamedTuple):
    """The number in which a state is wrong: the state itself, or one field. `modulus` is given where it wraps."""

    field: str | None
    modulus: int | None

    @classmethod
    def that_differs(cls, task: Fold[Any, Any], true: Any, written: Any) -> "_Number | None":
        fields = changed_fields(true, written)
        number = cls(fields[0], None) if len(fields) == 1 else cls(None, task.state_count)
        return number if number.is_in(true) and number.is_in(written) else None

    def of(self, state: Any) -> Any:
        return state if self.field is None or state is UNSAID else (as_record(state) or {}).get(self.field)

    def is_in(self, state: Any) -> bool:
        return type(self.of(state)) in (int, Decimal)

    def gap(self, state: Any, base: Any) -> str:
        return self.shown(self.of(state) - self.of(base))

    def shown(self, gap: int | Decimal) -> str:
        return to_json(Decimal(gap % self.modulus if self.modulus else gap).normalize() + 0)


def _from_other_states(
    task: Fold[Any, Any], steps: Sequence[Step], at: int, number: _Number
) -> Iterator[tuple[str, int, Any]]:
    """Where the step would lead from an older value of any field, or from the latest value of another field."""
    step = steps[at]
    history = [steps[0].before, *(one.after for one in steps[:at])]

    def from_value(value: Any, field: str | None = number.field) -> Any:
        if field is None:
            return follow(task.step, value, step.element)
        try:
            return task.step(with_fields(step.before, {field: value}, task.state_kind), step.element)
        except Exception:
            # A task need not cope with a state that cannot exist.
            return UNSAID

    for place in _changes(history, number)[1 : _MOST_STALE + 1]:
        yield "stale_state", place, from_value(number.of(history[place]))
    for name in as_record(step.before) or ():
        other = _Number(name, None)
        if name != number.field and other.is_in(step.before):
            yield "other_field", _changes(history, other)[0], from_value(other.of(step.before))
            for place in _changes(history, other)[1 : _MOST_STALE + 1]:
                yield "stale_state", place, from_value(other.of(history[place]), name)


def _changes(history: Sequence[Any], number: _Number) -> list[int]:
    """The steps at which a number took a new value, the latest first."""
    values = list(map(number.of, history))
    return [place for place in reversed(range(len(values))) if not place or values[place] != values[place - 1]]


def _other_places(steps: Sequence[Step], at: int) -> Iterator[tuple[str, Step]]:
    """The steps beside this one, and those whose last few elements look most like its own."""

    def alike(place: int) -> int:
        most = min(place, at, _MOST_ALIKE)
        return next((n for n in range(most) if steps[place - n - 1].element != steps[at - n - 1].element), most)

    for place in (at - 1, at + 1):
        if 0 <= place < len(steps):
            yield "neighbour", steps[place]
    likeness = {place: alike(place) for place in range(len(steps)) if abs(place - at) > 1}
    best = max([_ALIKE, *likeness.values()])
    for place in sorted(likeness, key=lambda place: abs(place - at)):
        if likeness[place] == best:
            yield "lookalike", steps[place]
