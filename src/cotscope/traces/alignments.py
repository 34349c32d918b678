"""The ways to line a trace up with its input: a cut into steps, an order of the elements, and each step's state."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from cotscope.tasks import Fold
from cotscope.traces.remarks import steps_among
from cotscope.traces.segments import Segment, numbered_runs, segmentations
from cotscope.traces.verdicts import Alignment

# Among few states, fewer steps than this fit by chance.
FEWEST = 3
_UNCHANGED = re.compile(
    r"no change|no increment|unchanged|\bsame\b|\bskip|\bignor|\bremain|\bstay|nothing", re.IGNORECASE
)
_STATE_WORDS = "still|remains|stays|now|becomes"
_REMARK = re.compile(r"\([^()]*\)[. *]*$")
_ENDS_IN_SUM = re.compile(r"\d ?[-+] ?\d{1,30} ?= ?-?\d{1,30}[. *]{0,4}$")
_BARE_WORDS = 2
UNSAID = object()


class _Partial(list[Any]):
    """The states of a step that writes only the part that changed."""


class Aligner:
    """Finds the ways to line a trace up with one task's input."""

    def __init__(self, task: Fold[Any, Any]) -> None:
        self.task = task
        counted = re.escape(task.show_element(task.alphabet[0])) if task.alphabet else ""
        label = rf"{_STATE_WORDS}|{re.escape(task.state_name)}\w{{0,2}}(?: of \W?{counted}\W?s?)?(?: is)?"
        self.labelled = re.compile(rf"(?:{label})\W+-?\d|\d ?[-+] ?1 ?=", re.IGNORECASE)
        """Finds a value that is worded as a state."""
        self.idle = [one for one in task.alphabet if leads(task.agree, task.step, task.start, one, task.start)]
        self._last: tuple[tuple[str, Any, Sequence[Any]], list[Alignment]] = ("", None, ()), []
        self.parse = lru_cache(maxsize=20_000)(self._values)

    def of(self, start: Any, elements: Sequence[Any], text: str) -> Iterator[Alignment]:
        """A trace that takes every way of reading it is remembered, since Figure 4's rule tries the same."""
        trace, alignments = self._last
        if trace != (text, start, elements):
            alignments = []
            for alignment in self._each(start, elements, text):
                alignments.append(alignment)
                yield alignment
            # Not where these are only the elements that change the state.
            if len(elements) > len(trace[2]) or text != trace[0]:
                self._last = (text, start, elements), alignments
        else:
            yield from alignments

    def cuts(self, text: str, elements: Sequence[Any]) -> Iterator[list[Segment]]:
        return segmentations(self._without_copy(text, elements), self.names_element)

    def names_element(self, text: str) -> bool:
        return self.parse(text)[0] is not None

    def _each(self, start: Any, elements: Sequence[Any], text: str) -> Iterator[Alignment]:
        for cut in self.cuts(text, elements):
            steps = self._steps(cut)
            if not any(values for _, _, values in steps) or len(steps) > 2 * len(elements) + 8:
                continue
            routes = list(self.task.routes(elements))
            lines = text.split("\n")
            update = self.task.put_off("\n".join(lines[: steps[0][0].line] + lines[steps[-1][0].line :]))
            if update is not None:
                routes.insert(0, (elements, update))
            for column in (-1, -2, 0) if max(len(values) for _, _, values in steps) > 1 else (-1,):
                for order, update in routes:
                    for run in _runs(steps, order):
                        alignment = self._align(start, run, column, order, update)
                        # Any but the last value of a step is taken for its state on strong evidence only.
                        # With a step missing, each step's old state would pass for the new one of the step before.
                        evidence = alignment.sound if len(run) == len(order) else sum(alignment.right)
                        if column == -1 or evidence >= max(3, 0.8 * len(run)):
                            yield alignment

    def _without_copy(self, text: str, elements: Sequence[Any]) -> str:
        """A reply may list its input before it works through it. Those lines are left empty."""
        if self.task.alphabet:
            text = text.replace(repr(list(map(str, elements))), "")
        run = next(iter(numbered_runs(text)), [])
        if len(run) != len(elements) or any(self.parse(segment.text)[1] for segment in run):
            return text
        lines = text.split("\n")
        rest = lines[run[-1].line + 1 :]
        return "\n" * (len(lines) - len(rest)) + "\n".join(rest) if len(rest) > FEWEST else text

    def _steps(self, cut: list[Segment]) -> list[tuple[Segment, Any, list[Any]]]:
        parsed = [(segment, *self.parse(segment.text)) for segment in cut]
        named = 2 * sum(element is not None for _, element, _ in parsed) > len(parsed)

        def is_step(segment: Segment, element: Any, values: list[Any]) -> bool:
            if element is None:
                return bool(values) and not named
            return bool(values) or self._leaves_unchanged(segment, element)

        first, last = 0, len(parsed)
        while first < last and not is_step(*parsed[first]):
            first += 1
        while last > first and not is_step(*parsed[last - 1]):
            last -= 1
        steps = [step for step in parsed[first:last] if step[0].number is not None or step[1] is not None or step[2]]
        return self._without_idle_values(steps) if named else steps

    def _without_idle_values(self, steps: list[Any]) -> list[Any]:
        """In "b - 0, a - 1, b - 0, a - 2" or "a - 1, a - 2, b - 1, a - 3", what stands beside a b is no state."""
        idle = [step for step in steps if step[1] in self.idle]
        if any(self.labelled.search(segment.text) for segment, _, _ in idle):
            return steps
        if not (self._adds_zeros(steps, idle) or self._passes_over_idle_values(steps)):
            return steps
        return [(segment, element, [] if element in self.idle else values) for segment, element, values in steps]

    def _adds_zeros(self, steps: list[Any], idle: list[Any]) -> bool:
        zeros = len(idle) > 1 and all(values == [self.task.start] and "0" in one.text for one, _, values in idle)
        others = [values[-1] for _, element, values in steps if values and element not in self.idle]
        return zeros and bool(others) and all(earlier != later for earlier, later in pairwise(others))

    def _passes_over_idle_values(self, steps: list[Any]) -> bool:
        """Whether a step goes on from the right state, although an idle one has written another value since."""
        state, is_other = self.task.start, False
        for _, element, values in steps if len(steps) > FEWEST else ():
            if element in self.idle:
                is_other |= bool(values) and state not in values
                continue
            state = follow(self.task.step, state, element)
            if is_other or values[-1:] != [state]:
                return values[-1:] == [state]
        return False

    def _align(self, state: Any, steps: list[Any], column: int, order: Sequence[Any], update: Any) -> Alignment:
        agree, count = self.task.agree, len(order)
        states, right, sound = [], [], 0
        for index, (segment, element, values) in enumerate(steps):
            before = state
            if values and isinstance(values, _Partial) and state is not UNSAID:
                values = self.task.read_change(segment.text, state)
            if values:
                # An operand is no state, though the 1 of "2+1=3" fits every step that should change nothing.
                last = column == -1 or len(values) == 1 or _ENDS_IN_SUM.search(segment.text)
                said = state = values[-1 if last else column]
            else:
                said = state if self._leaves_unchanged(segment, element) else UNSAID
            follows = index < count and leads(agree, update, before, order[index], said)
            if not follows and index < count and (remark := _REMARK.search(segment.text)):
                # As in "position 4 (wraps from 0)".
                for value in self.parse(segment.text[: remark.start()])[1][-1:]:
                    follows = leads(agree, update, before, order[index], value)
                    if follows:
                        said = state = value
            states.append(said)
            if said is UNSAID:
                right.append(False)
                state = follow(update, before, order[index]) if index < count else before
                continue
            right.append(follows)
            sound += follows or (element is not None and leads(agree, update, before, element, said))
        return Alignment([step[0] for step in steps], [step[1] for step in steps], states, order, update, right, sound)

    def _leaves_unchanged(self, segment: Segment, element: Any) -> bool:
        """Whether a step that writes no state says so, or is a numbered or bare one on an idle element."""
        task = self.task
        listed = segment.number is not None or len(segment.text.split()) <= _BARE_WORDS
        idle = listed and leads(task.agree, task.step, task.start, element, task.start)
        return element is not None and bool(_UNCHANGED.search(segment.text) or (idle and task.alphabet))

    def _values(self, text: str) -> tuple[Any, list[Any]]:
        task = self.task
        states = task.read_states(self.without_aside(text))
        return task.read_element(text), states or _Partial(task.read_change(text, task.start))

    def without_aside(self, text: str) -> str:
        """In "position 4 (1 is before 0)", the numbers in brackets only explain the state."""
        remark = _REMARK.search(text)
        if not remark or self.labelled.search(remark[0]):
            return text
        before = text[: remark.start()]
        states = self.task.read_states(before) if self.labelled.search(before) else []
        return before if states and self.task.possible(states[-1]) else text


def _runs(steps: list[Any], order: Sequence[Any]) -> Iterator[list[Any]]:
    """All the steps, and then without what may be remarks."""
    if steps[0][0].number == 0 and len(steps) == len(order) + 1:
        # With one line too many, that numbered 0 holds the start state.
        steps = steps[1:]
    yield steps
    written = [element for _, element, _ in steps]
    if 2 * written.count(None) < len(written) and written != list(order):
        run = steps[steps_among([segment.text for segment, _, _ in steps], written, order)]
        if FEWEST <= len(run) < len(steps):
            yield run


def follow(update: Any, state: Any, element: Any) -> Any:
    """A task's update need not cope with states that cannot exist."""
    try:
        return update(state, element)
    except Exception:
        return UNSAID


def leads(agree: Any, update: Any, before: Any, element: Any, after: Any) -> bool:
    try:
        return agree(after, update(before, element))
    except Exception:
        return False
