"""A faultless trace that knows its parts: the span of each line's element and states.

A template is any function of a step, so the parts are found by experiment. A state is whatever changes in a line when
the same element meets another state.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from cotscope.errors import UserError
from cotscope.parsing.values import as_record, to_json, with_fields
from cotscope.tasks.base import Fold, Step, Template
from cotscope.tasks.from_data import UnknownState
from cotscope.tasks.items import sample_item

Span = tuple[int, int]
BLANK = "_"
# A list or a record, a number, a word or a sign.
_NESTED = r"(?:[^][{}]|[\[{](?:[^][{}]|[\[{][^][{}]*[]}])*[]}])*"
ATOM = re.compile(rf"[\[{{]{_NESTED}[]}}]|(?:(?<![\w)])-)?\d+(?:\.\d+)?|\w+|\S")
_SAMPLE_STEPS, _STAND_INS = 60, 10
_CACHED_LINES = 20_000


class Line(NamedTuple):
    """One line of a faultless trace, with the spans of its element and its states.

    Spans count from the start of `text`, which is without the line's number.
    """

    number: int
    text: str
    element: Span | None = None
    states: tuple[Span, ...] = ()
    holds: tuple[tuple[str, ...], ...] = ()
    """For each span of `states`, the fields of a record whose new values it shows. Empty for any other state."""

    @property
    def label(self) -> str:
        return f"{self.number}."

    def names(self) -> list[Span]:
        """Where the line names the fields that it writes."""
        fields = {name for names in self.holds for name in names}
        return [atom.span() for atom in ATOM.finditer(self.text) if atom[0] in fields]

    def blanked(self, spans: Sequence[Span] | None = None) -> "Line":
        """Without these states, or without any."""
        text = self.text
        for start, end in reversed(self.states if spans is None else spans):
            text = text[:start] + BLANK + text[end:]
        return Line(self.number, text)


class Trace(NamedTuple):
    """The numbered lines of a faultless trace."""

    lines: Sequence[Line]

    @property
    def text(self) -> str:
        return "".join(f"{line.label} {line.text}\n" for line in self.lines)

    def replaced_at(self) -> list[list[int]]:
        """For each state of each line, the index of the line that makes it stale.

        That is the next line, unless the state is a field that the next line does not write. A value that no line
        replaces gets the number of lines.
        """
        next_with: dict[str, int] = {}
        found = []
        for index, line in reversed(list(enumerate(self.lines))):
            holds = line.holds or [()] * len(line.states)
            found.append(
                [max((next_with.get(name, len(self.lines)) for name in names), default=index + 1) for names in holds]
            )
            next_with.update((name, index) for names in holds for name in names)
        return found[::-1]

    def starts(self) -> Iterator[tuple[int, int]]:
        """Where each line begins in the whole text, and where its `text` does."""
        start = 0
        for line in self.lines:
            body = start + len(line.label) + 1
            yield start, body
            start = body + len(line.text) + 1


class Tracer:
    """Writes the lines of one template, and finds their parts.

    Raises UserError for a template that writes no state.
    """

    def __init__(self, task: Fold[Any, Any], template: Template) -> None:
        self.task = task
        self.samples = task.true_steps_of(sample_item(task, f"{task.name}-parts", _SAMPLE_STEPS))
        self._write = template.line or (lambda _: None)
        self._states = _some([self.samples[0].before, *(step.after for step in self.samples)])
        self._elements = list(task.alphabet) or _some([step.element for step in self.samples])
        self._lines: dict[tuple[str, str], Line] = {}
        texts = [self._write(step) for step in self.samples]
        if not all(text and "\n" not in text for text in texts):
            raise UserError("needs a `line` that writes one line for every element.")
        follows_before = any(
            self.text(other) != self.text(step) for step in self.samples for other in self._elsewhere(step)
        )
        follows_after = any(self.text(other) != self.text(step) for step in self.samples for other in self.slips(step))
        if not (follows_before and follows_after):
            raise UserError(f"writes no state of {task.name}, so there is no update to probe. Choose one that does.")
        self.names_element = all(self._parts(step, True).element for step in self.samples)

    @cached_property
    def state_column(self) -> int | None:
        """Which of the states that the task's own reader finds in a line is the new one, if it reads this template."""
        task = self.task

        def is_state(column: int) -> bool:
            found = [(task.read_states(self.text(step))[column:][:1], step.after) for step in self.samples]
            return all(states and task.agree(states[0], after) for states, after in found)

        return next(filter(is_state, (-1, -2, 0)), None)

    def text(self, step: Step) -> str:
        return str(self._write(step))

    def line(self, step: Step) -> Line:
        key = (self.text(step), self.task.show_element(step.element))
        if key not in self._lines:
            if len(self._lines) > _CACHED_LINES:
                self._lines.clear()
            self._lines[key] = self._parts(step, self.names_element)
        return self._lines[key]._replace(number=step.number)

    def misreadings(self, step: Step) -> Iterator[Step]:
        """The step as it would rightly go on from other elements."""
        for element in self._elements:
            if element != step.element:
                # A task need not cope with an element that cannot come in this state.
                with suppress(Exception):
                    yield step._replace(element=element, after=self.task.step(step.before, element))

    def slips(self, step: Step) -> list[Step]:
        """The step with its own element and a wrong state: one that another element leads to, if there is one."""
        fields = {name for name, _ in self._field_changes(step)}
        for states in ([other.after for other in self.misreadings(step)], self._states):
            shown = (self._as_shown(step, state, fields) for state in states)
            wrong = [step._replace(after=state) for state in shown if not self.task.agree(state, step.after)]
            if wrong:
                return wrong
        return []

    def recalls(self, step: Step) -> bool:
        """Whether the step's line repeats the old value before it writes the new one."""
        line = self.line(step)
        if len(line.states) < 2 or (line.holds and line.holds[0]):
            return False
        opening = line.text[: line.states[0][1] + 1]
        return all(self.text(wrong).startswith(opening) for wrong in self.slips(step))

    def _as_shown(self, step: Step, state: Any, fields: set[str]) -> Any:
        """A line can be wrong only in the `fields` that it writes."""
        record = as_record(state)
        if record is None:
            return state
        written = fields & record.keys()
        if not written or written == record.keys():
            return state
        shown = with_fields(step.after, {name: record[name] for name in written}, self.task.state_kind)
        # A line about the field that changes would have nothing to write.
        return step.after if shown == step.before else shown

    def _field_changes(self, step: Step) -> Iterator[tuple[str, str]]:
        """Each field that the line shows, with the line as it would be if that field ended at another value."""
        old, new = as_record(step.before) or {}, as_record(step.after) or {}
        for name, value in new.items():
            values = ((as_record(state) or {}).get(name, value) for state in self._states)
            for other in islice((one for one in values if one not in (value, old.get(name))), 1):
                # A task need not cope with a state that cannot exist.
                with suppress(Exception):
                    moved = step._replace(after=with_fields(step.after, {name: other}, self.task.state_kind))
                    if old.get(name) == value:
                        # The step still leaves this field alone.
                        moved = moved._replace(before=with_fields(step.before, {name: other}, self.task.state_kind))
                    if self.text(moved) != self.text(step):
                        yield name, self.text(moved)

    def _holds(self, step: Step, atoms: list[re.Match[str]], states: list[Span]) -> tuple[tuple[str, ...], ...]:
        places: dict[str, list[int]] = {}
        for name, text in self._field_changes(step):
            others = ATOM.findall(text)
            if len(others) != len(atoms):
                return ()
            places[name] = [atom.start() for atom, other in zip(atoms, others, strict=True) if atom[0] != other]
        holds = tuple(
            tuple(name for name, its in places.items() if any(start <= place < end for place in its))
            for start, end in states
        )
        return holds if any(holds) else ()

    def _elsewhere(self, step: Step) -> Iterator[Step]:
        for state in self._states:
            try:
                yield step._replace(before=state, after=self.task.step(state, step.element))
            except UnknownState:
                yield step._replace(before=state, after=state)
            except Exception:
                continue

    def _parts(self, step: Step, with_element: bool) -> Line:
        text = self.text(step)
        atoms = list(ATOM.finditer(text))
        words = [atom[0] for atom in atoms]
        others = [found for other in self._elsewhere(step) if (found := ATOM.findall(self.text(other))) != words]
        changed = {
            i for other in others if len(other) == len(words) for i, word in enumerate(words) if other[i] != word
        }
        for other in others if not changed else ():
            blocks = SequenceMatcher(None, words, other, autojunk=False).get_opcodes()
            changed.update(index for tag, start, end, _, _ in blocks if tag != "equal" for index in range(start, end))
        states: list[Span] = []
        for index in sorted(changed):
            start = states.pop()[0] if index - 1 in changed else atoms[index].start()
            states.append((start, atoms[index].end()))
        element = self._element_in(text, step, states) if with_element else None
        return Line(step.number, text, element, tuple(states), self._holds(step, atoms, states))

    def _element_in(self, text: str, step: Step, states: list[Span]) -> Span | None:
        for spelling in (self.task.show_element(step.element), str(step.element)):
            for found in re.finditer(rf"(?<![\w.]){re.escape(spelling)}(?!\w|\.\d)", text):
                if not any(start < found.end() and found.start() < end for start, end in states):
                    return found.span()
        return None


@lru_cache(maxsize=256)
def tracer_for(task: Fold[Any, Any], template: Template) -> Tracer:
    return Tracer(task, template)


def _some(values: list[Any]) -> list[Any]:
    """A few different ones, the first among them, and the others from all along the list."""
    distinct = list({to_json(value): value for value in values}.values())
    return distinct[:2] + distinct[2 :: max(1, -(-len(distinct) // _STAND_INS))]
