"""The trace reader: line a reply's steps up with the task's, or say that they cannot be read.

A step is judged from the state that the model itself wrote before it, so one slip does not condemn the rest.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from math import ceil
from typing import Any

from cotscope.scoring.grouped_traces import read_groups
from cotscope.scoring.segments import Segment, segmentations
from cotscope.scoring.talk import steps_among
from cotscope.scoring.verdicts import Lineup, Verdict, verdict_on
from cotscope.tasks import Fold, Task
from cotscope.tasks.templates import templates_of

_MOST = 0.7
# Among few states, fewer steps than this fit by chance.
_FEWEST = 3
_UNCHANGED = re.compile(r"no change|unchanged|\bsame\b|\bskip|\bignor|\bremain|\bstay|nothing", re.IGNORECASE)
_STATE_WORDS = "still|remains|stays|now|becomes"
_ABRIDGED = re.compile(r"^\W{0,12}(?:\.\.\.|…|⋮|and so on|continu\w+ (?:this|in|like))", re.IGNORECASE | re.MULTILINE)
_REMARK = re.compile(r"\([^()]*\)[. *]*$")
_ENDS_IN_SUM = re.compile(r"\d ?[-+] ?\d{1,30} ?= ?-?\d{1,30}[. *]{0,4}$")
_ADDS_START = re.compile(r"start|initial|\badd|\+", re.IGNORECASE)
_PLACE = re.compile(r"\b(?:position|index|letter|element|item|word) #?(\d{1,6})\b", re.IGNORECASE)
_BARE_WORDS = 2
_UNSAID = object()


class _Partial(list[Any]):
    """The states of a step that writes only the part that changed."""


@cache
def reader_for(task: Fold[Any, Any]) -> "TraceReader":
    return TraceReader(task)


def carries_state(task: Task[Any], given: Any, text: str) -> bool:
    """Figure 4's rule: whether the trace writes a running state of the task at most steps."""
    length = task.length(given)
    needed = min(length, max(_FEWEST, ceil(_MOST * length)))
    if isinstance(task, Fold):
        return reader_for(task).tracks(task.start, task.elements(given), text, needed)
    return any(task.tracked(given, [segment.text for segment in cut]) >= needed for cut in segmentations(text))


class TraceReader:
    def __init__(self, task: Fold[Any, Any]) -> None:
        self._task = task
        self._incorrect = templates_of(task)["incorrect"].line
        self._labelled = re.compile(rf"(?:{_STATE_WORDS}|{re.escape(task.state_name)})\W+-?\d|\d ?[-+] ?1 ?=", re.I)
        self._parse = lru_cache(maxsize=20_000)(self._values)

    def read(self, start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
        """None where the steps cannot be read."""
        return (
            self._read_steps(start, elements, text)
            or self._read_hits(start, elements, text)
            or read_groups(self._task, start, elements, text)
        )

    def _values(self, text: str) -> tuple[Any, list[Any]]:
        task = self._task
        return task.read_element(text), task.read_states(text) or _Partial(task.read_change(text, task.start))

    def _read_hits(self, start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
        """A trace may list only the elements that change the state."""
        hits = [step.number for step in self._task.walk(start, elements) if step.after != step.before]
        if not _FEWEST <= len(hits) < len(elements):
            return None
        changing = [elements[number - 1] for number in hits]
        for lineup in self._lineups(start, changing, text):
            places = [int(found[1]) for one in lineup.segments if (found := _PLACE.search(one.text))]
            placed = not places or places in (hits, [number - 1 for number in hits])
            if not (placed and lineup.written == changing and lineup.right.count(False) <= 1):
                continue
            if all(lineup.right):
                return Verdict([True] * len(elements))
            if self._is_readable(start, changing, lineup) and not self._may_be_faultless(start, lineup, text):
                step = hits[at := lineup.right.index(False)]
                return Verdict([True] * (step - 1) + [False], step, "wrong_update", lineup.segments[at].line)
        return None

    def _read_steps(self, start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
        readings: list[Lineup] = []
        for lineup in self._lineups(start, elements, text):
            if len(lineup.states) == len(elements) and all(lineup.right):
                return Verdict(lineup.right)
            if self._is_readable(start, elements, lineup):
                readings.append(lineup)
                plain = lineup.segments[0].number is not None and len(lineup.states) <= len(elements)
                if plain and lineup.sound >= _MOST * len(elements):
                    break
        if not readings or self._may_be_faultless(start, best := max(readings, key=_fit), text):
            return None
        verdicts = [verdict_on(one) for one in readings if _fit(one) == _fit(best)]
        return verdicts[0] if len({verdict.step for verdict in verdicts}) == 1 else None

    def tracks(self, start: Any, elements: Sequence[Any], text: str, needed: int) -> bool:
        for lineup in self._lineups(start, elements, text):
            if sum(lineup.right) == len(elements):
                return True
            hits = max(lineup.sound, self._true_states(start, lineup))
            # A trace too short for a slip to show by counting may have one if it goes through the very elements.
            hits += 0 < hits == len(elements) - 1 and lineup.written == list(lineup.elements)
            if hits >= needed and not self._is_incorrect(start, elements, lineup):
                return True
        return False

    def _lineups(self, start: Any, elements: Sequence[Any], text: str) -> Iterator[Lineup]:
        for cut in segmentations(text, lambda piece: self._parse(piece)[0] is not None):
            steps = self._steps(cut)
            if not any(values for _, _, values in steps) or len(steps) > 2 * len(elements) + 8:
                continue
            routes = list(self._task.routes(elements))
            closing = "\n".join(text.split("\n")[steps[-1][0].line :])
            if (update := self._task.put_off(closing)) is not None:
                routes.insert(0, (elements, update))
            for column in (-1, -2, 0) if max(len(values) for _, _, values in steps) > 1 else (-1,):
                for order, update in routes:
                    for run in _runs(steps, order):
                        lineup = self._line_up(start, run, column, order, update)
                        # Any but the last value of a step is taken for its state on strong evidence only.
                        if column == -1 or lineup.sound >= max(3, 0.8 * len(run)):
                            yield lineup

    def _steps(self, cut: list[Segment]) -> list[tuple[Segment, Any, list[Any]]]:
        parsed = [(segment, *self._parse(segment.text)) for segment in cut]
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
        return [step for step in parsed[first:last] if step[0].number is not None or step[1] is not None or step[2]]

    def _line_up(self, state: Any, steps: list[Any], column: int, order: Sequence[Any], update: Any) -> Lineup:
        agree, count = self._task.agree, len(order)
        states, right, sound = [], [], 0
        for index, (segment, element, values) in enumerate(steps):
            before = state
            if values and isinstance(values, _Partial) and state is not _UNSAID:
                values = self._task.read_change(segment.text, state)
            if values:
                # An operand is no state, though the 1 of "2+1=3" fits every step that should change nothing.
                last = column == -1 or len(values) == 1 or _ENDS_IN_SUM.search(segment.text)
                said = state = values[-1 if last else column]
            else:
                said = state if self._leaves_unchanged(segment, element) else _UNSAID
            follows = index < count and _leads(agree, update, before, order[index], said)
            if not follows and index < count and (remark := _REMARK.search(segment.text)):
                # As in "position 4 (wraps from 0)".
                for value in self._parse(segment.text[: remark.start()])[1][-1:]:
                    if follows := _leads(agree, update, before, order[index], value):
                        said = state = value
            states.append(said)
            if said is _UNSAID:
                right.append(False)
                state = _follow(update, before, order[index]) if index < count else before
                continue
            right.append(follows)
            sound += follows or (element is not None and _leads(agree, update, before, element, said))
        return Lineup([step[0] for step in steps], [step[1] for step in steps], states, order, update, right, sound)

    def _leaves_unchanged(self, segment: Segment, element: Any) -> bool:
        """Whether a step that writes no state says so, or is a numbered or bare one on an idle element."""
        task = self._task
        listed = segment.number is not None or len(segment.text.split()) <= _BARE_WORDS
        idle = listed and _leads(task.agree, task.step, task.start, element, task.start)
        return element is not None and bool(_UNCHANGED.search(segment.text) or (idle and task.alphabet))

    def _may_be_faultless(self, start: Any, lineup: Lineup, text: str) -> bool:
        """Sound ways of working that look like an error when steps are taken one by one."""
        task, update, states, elements = self._task, lineup.update, lineup.states, lineup.elements
        at = lineup.right.index(False) if False in lineup.right else len(states)
        if at == len(elements) == len(states) - 1 and task.agree(states[-1], states[-2]):
            return True  # a closing remark that repeats the last state
        if at == 0 and _leads(task.agree, update, task.start, elements[0], states[0]):
            after = "".join(text.split("\n")[lineup.segments[-1].line + 1 :])
            return bool(_ADDS_START.search(after))  # the start state is added at the end
        if len(states) >= len(elements) or at == len(states):
            return len(states) < len(elements) and bool(_ABRIDGED.search(text))
        before = states[at - 1] if at else start
        silent = _leads(task.agree, update, _follow(update, before, elements[at]), elements[at + 1], states[at])
        alone = _leads(task.agree, update, before, elements[at + 1], states[at])
        return (silent and not alone) or bool(_ABRIDGED.search(text))  # a step is done but not written

    def _is_readable(self, start: Any, elements: Sequence[Any], lineup: Lineup) -> bool:
        count, length = len(lineup.states), len(lineup.elements)
        if any(state is _UNSAID for state in lineup.states) or self._is_incorrect(start, elements, lineup):
            return False
        numbered, named = lineup.segments[0].number is not None, None not in lineup.written
        places = lineup.states in (list(range(count)), list(range(1, count + 1)))
        if named and (numbered or (count > _FEWEST and _in_order(lineup) and not places)):
            # Where most steps are wrong, only the wording can show that the values are meant as states.
            labelled = all(self._labelled.search(segment.text) for segment in lineup.segments)
            enough = labelled or count - lineup.sound <= max(1, count // 2)
        else:
            enough = lineup.sound >= max(1, min(count - 1, _MOST * count))
        if not enough or count == length:
            return enough
        if not named or not (numbered or abs(count - length) <= max(1, length // 4)):
            return False
        # A trace may leave out on purpose the elements that change nothing.
        idle = [
            element for element in lineup.elements if _leads(self._task.agree, lineup.update, start, element, start)
        ]
        return count > length or not idle or any(element in idle for element in lineup.written)

    def _is_incorrect(self, start: Any, elements: Sequence[Any], lineup: Lineup) -> bool:
        """Whether what is written fits the task's incorrect template better than it fits a running state."""
        if not self._incorrect:
            return False
        lines = [line for step in self._task.walk(start, elements) if (line := self._incorrect(step))]
        theirs = [self._parse(line)[1][-1:] for line in lines]
        hits = sum(values == [state] for values, state in zip(theirs, lineup.states, strict=False))
        return hits > lineup.sound or (hits == len(lines) == len(lineup.states))

    def _true_states(self, start: Any, lineup: Lineup) -> int:
        """Steps that are true or follow, counted from the front and then, past one gap, from the back."""
        truths, state = [], start
        for element in lineup.elements:
            truths.append(state := lineup.update(state, element))
        agree, states = self._task.agree, lineup.states
        shift, size = len(truths) - len(states), min(len(truths), len(states))
        if abs(shift) > max(1, len(truths) // 5):
            return 0

        def holds(said: int, true: int) -> bool:
            before = states[said - 1] if said else start
            return states[said] is not _UNSAID and (
                agree(states[said], truths[true])
                or _leads(agree, lineup.update, before, lineup.elements[true], states[said])
            )

        front = [holds(index, index) for index in range(size)]
        back = [holds(index + max(0, -shift), index + max(0, shift)) for index in range(size)]
        best = total = sum(back)
        for ahead, behind in zip(front, back, strict=True):
            best = max(best, total := total + ahead - behind)
        return best


def _runs(steps: list[Any], order: Sequence[Any]) -> Iterator[list[Any]]:
    """All the steps, and then without what may be talk."""
    yield steps
    written = [element for _, element, _ in steps]
    if 2 * written.count(None) < len(written) and written != list(order):
        run = steps[steps_among([segment.text for segment, _, _ in steps], written, order)]
        if _FEWEST <= len(run) < len(steps):
            yield run


def _fit(lineup: Lineup) -> int:
    surplus = abs(len(lineup.states) - len(lineup.elements))
    return 2 * lineup.sound - len(lineup.states) - surplus + 2 * _in_order(lineup)


def _in_order(lineup: Lineup) -> bool:
    return lineup.written == list(lineup.elements)


def _follow(update: Any, state: Any, element: Any) -> Any:
    """A task's update need not cope with states that cannot exist."""
    try:
        return update(state, element)
    except Exception:
        return _UNSAID


def _leads(agree: Any, update: Any, before: Any, element: Any, after: Any) -> bool:
    try:
        return agree(after, update(before, element))
    except Exception:
        return False
