"""The trace reader: line a reply's steps up with the task's, or say that they cannot be read.

A step is judged from the state that the model itself wrote before it, so one slip does not condemn the rest.
"""

import re
from collections.abc import Sequence
from functools import cache
from math import ceil
from typing import Any

from cotscope.tasks import Fold, Task
from cotscope.tasks.prompts.templates import templates_of
from cotscope.traces.alignments import FEWEST, UNSAID, Aligner, follow, leads
from cotscope.traces.endings import ABRIDGED
from cotscope.traces.groups import read_groups
from cotscope.traces.segments import blocks_of, lines_of, segmentations
from cotscope.traces.tallies import TallyReader
from cotscope.traces.verdicts import Alignment, Verdict, verdict_on

_MOST = 0.7
_DIGITS = re.compile(r"\d+")
_SIGN, _PUNCTUATION = re.compile("[:=→]|->"), re.compile(r"""[\s,.'"`*]|\bempty\b""")
_RULE = re.compile(r"\b(?:if|each|every|for (?:\w+ )?['`])", re.IGNORECASE)
_ADDS_START = re.compile(r"start|initial|\badd|\+", re.IGNORECASE)


@cache
def reader_for(task: Fold[Any, Any]) -> "TraceReader":
    return TraceReader(task)


def carries_state(task: Task[Any], given: Any, text: str, right: int = 0) -> bool:
    """Figure 4's rule: whether the trace writes a running state at most steps. `right` are known to be right."""
    length = task.length(given)
    needed = min(length, max(FEWEST, ceil(_MOST * length)))
    if task.has_update_rule:
        elements = task.in_working_order(given)
        return right >= needed or reader_for(task).tracks(task.start_of(given), elements, text, needed)
    return any(task.tracked(given, [segment.text for segment in cut]) >= needed for cut in segmentations(text))


class TraceReader:
    """Reads the traces of one task."""

    def __init__(self, task: Fold[Any, Any]) -> None:
        self._task, self._aligner = task, Aligner(task)
        self._incorrect = templates_of(task)["incorrect"].line
        self._tallies = TallyReader(self._aligner) if self._aligner.idle else None

    def read(self, start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
        """None where the steps cannot be read, or a mark would be in doubt."""
        verdict = self._verdict(start, elements, text)
        if not (verdict and verdict.step and verdict.line is not None):
            return verdict
        lines, true = lines_of(text), self._task.fold(start, elements[: verdict.step])
        blocks = blocks_of(lines, self._aligner.names_element)
        steps = [block for block in blocks if len(block) >= max(2 * FEWEST, _MOST * len(elements))]
        is_outside = steps and not any(block[0].line <= verdict.line <= block[-1].line for block in steps)
        is_a_rule = _RULE.search(lines[verdict.line].text) and not verdict.past_end and verdict.step <= FEWEST
        return (
            None if is_outside or is_a_rule or (verdict.said and _spells(lines[verdict.line].text, true)) else verdict
        )

    def _verdict(self, start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
        trace = start, elements, text
        readings = self._readings(*trace)
        best = max(readings, key=_fit, default=None)
        if best and best.is_faultless:
            return Verdict(best.right)
        # On so short an input, a slip often fits another way of working by chance.
        is_too_short = best and len(elements) <= FEWEST
        walk = self._tallies.read(*trace) if self._tallies and not is_too_short else None
        if walk and not walk.verdict.step:
            return walk.verdict if walk.verdict.has_states else None
        # Another way of working gets the benefit of the doubt, where the trace stays right for longer by it.
        if walk and best and (walk.is_plain or len(walk.verdict.right) <= best.right_so_far + 1):
            walk = None
        if walk and self._can_trust_a_walk(*trace):
            return read_groups(self._task, *trace) or walk.verdict
        if not best:
            return read_groups(self._task, *trace)
        if self._may_be_faultless(start, best, text):
            return None
        verdicts = [verdict_on(one) for one in readings if _fit(one) == _fit(best)]
        return verdicts[0] if len({verdict.step for verdict in verdicts}) == 1 else None

    def _can_trust_a_walk(self, start: Any, elements: Sequence[Any], text: str) -> bool:
        """Not where the start may be added at the end, steps are left out, or the template asks for no states."""
        if start != self._task.start or ABRIDGED.search(text):
            return False
        line = self._incorrect and self._incorrect(self._task.walk(start, elements[:1])[0])
        return not line or _DIGITS.sub("", f"1. {line}\n") not in _DIGITS.sub("", text)

    def _readings(self, start: Any, elements: Sequence[Any], text: str) -> list[Alignment]:
        """The believable ways to line the trace up, or else one by which it is faultless."""
        readings: list[Alignment] = []
        for alignment in self._aligner.of(start, elements, text):
            numbered = alignment.segments[0].number is not None
            # Finer cuts cannot improve on numbered steps that are mostly sound, or that name most of the elements.
            if not numbered and any(_is_plain(one) or _names_most(one) for one in readings):
                break
            if alignment.is_faultless:
                return [alignment]
            if self._is_readable(start, elements, alignment):
                readings.append(alignment)
                is_put_off = self._task.may_put_off and alignment.update != self._task.step
                if _is_plain(alignment) and len(alignment.states) <= len(elements) and not is_put_off:
                    break
        return [one for one in readings if not any(_outlasts(other, one) for other in readings)]

    def tracks(self, start: Any, elements: Sequence[Any], text: str, needed: int) -> bool:
        for alignment in self._aligner.of(start, elements, text):
            if sum(alignment.right) == len(elements):
                return True
            hits = max(alignment.sound, self._true_states(start, alignment))
            # A trace too short for a slip to show by counting may have one if it goes through the very elements.
            hits += 0 < hits == len(elements) - 1 and alignment.written == list(alignment.elements)
            if hits >= needed and not self._is_incorrect(start, elements, alignment):
                return True
        return False

    def _may_be_faultless(self, start: Any, alignment: Alignment, text: str) -> bool:
        """Sound ways of working that look like an error when steps are taken one by one."""
        task, update, states, elements = self._task, alignment.update, alignment.states, alignment.elements
        at = alignment.right_so_far
        if at == len(elements) == len(states) - 1 and task.agree(states[-1], states[-2]):
            return True  # a closing remark that repeats the last state
        if at == len(states) == 1 and states[0] == task.fold(start, elements):
            return True  # one line that sums it all up
        if at == 0 and leads(task.agree, update, task.start, elements[0], states[0]):
            after = "".join(text.split("\n")[alignment.segments[-1].line + 1 :])
            return bool(_ADDS_START.search(after))  # the start state is added at the end
        if len(states) >= len(elements) or at == len(states):
            return len(states) < len(elements) and bool(ABRIDGED.search(text))
        before = states[at - 1] if at else start
        silent = leads(task.agree, update, follow(update, before, elements[at]), elements[at + 1], states[at])
        alone = leads(task.agree, update, before, elements[at + 1], states[at])
        silent = silent and not alone and alignment.written[at] in (None, elements[at + 1])
        # A step is done but not written.
        return (silent and self._keeps_to_true_states(start, alignment)) or bool(ABRIDGED.search(text))

    def _keeps_to_true_states(self, start: Any, alignment: Alignment) -> bool:
        """Whether it only leaves some out, and reaches the last."""
        truths = [step.after for step in self._task.walk(start, alignment.elements)]
        agree, states, ahead = self._task.agree, alignment.states, iter(truths)
        on_course = all(any(agree(state, truth) for truth in ahead) for state in states)
        return on_course and agree(states[-1], truths[-1])

    def _is_labelled(self, alignment: Alignment) -> bool:
        return all(self._aligner.labelled.search(segment.text) for segment in alignment.segments)

    def _is_readable(self, start: Any, elements: Sequence[Any], alignment: Alignment) -> bool:
        count, length = len(alignment.states), len(alignment.elements)
        if any(state is UNSAID for state in alignment.states) or self._is_incorrect(start, elements, alignment):
            return False
        numbered, named = alignment.segments[0].number is not None, None not in alignment.written
        signs_of_remarks = count < FEWEST, (alignment.segments[0].number or 0) > 2, not alignment.right[0]
        if count < length and sum(signs_of_remarks) > 1:
            return False  # these may be remarks, or the steps that seem to be missing may have been taken for some
        places = alignment.states in (list(range(count)), list(range(1, count + 1)))
        if named and (numbered or (count > FEWEST and _in_order(alignment) and not places)):
            # Where most steps are wrong, only the wording can show that the values are meant as states.
            enough = self._is_labelled(alignment) or count - alignment.sound <= max(1, count // 2)
        else:
            enough = alignment.sound >= max(1, min(count - 1, _MOST * count))
            enough = enough or (numbered and count == length and self._is_labelled(alignment))
        if not enough or count == length:
            return enough
        if not named or not (numbered or abs(count - length) <= max(1, length // 4)):
            return False
        # A trace may leave out on purpose the elements that change nothing.
        idle = [
            element
            for element in alignment.elements
            if leads(self._task.agree, alignment.update, start, element, start)
        ]
        return count > length or not idle or any(element in idle for element in alignment.written)

    def _is_incorrect(self, start: Any, elements: Sequence[Any], alignment: Alignment) -> bool:
        """Whether what is written fits the task's incorrect template better than it fits a running state."""
        if not self._incorrect:
            return False
        lines = [line for step in self._task.walk(start, elements) if (line := self._incorrect(step))]
        theirs = [self._aligner.parse(line)[1][-1:] for line in lines]
        hits = sum(values == [state] for values, state in zip(theirs, alignment.states, strict=False))
        return hits > alignment.sound or (hits == len(lines) == len(alignment.states))

    def _true_states(self, start: Any, alignment: Alignment) -> int:
        """Steps that are true or follow, counted from the front and then, past one gap, from the back."""
        truths, state = [], start
        for element in alignment.elements:
            state = alignment.update(state, element)
            truths.append(state)
        agree, states = self._task.agree, alignment.states
        shift, size = len(truths) - len(states), min(len(truths), len(states))
        if abs(shift) > max(1, len(truths) // 5):
            return 0

        def holds(said: int, true: int) -> bool:
            before = states[said - 1] if said else start
            return states[said] is not UNSAID and (
                agree(states[said], truths[true])
                or leads(agree, alignment.update, before, alignment.elements[true], states[said])
            )

        front = [holds(index, index) for index in range(size)]
        back = [holds(index + max(0, -shift), index + max(0, shift)) for index in range(size)]
        best = total = sum(back)
        for ahead, behind in zip(front, back, strict=True):
            total = total + ahead - behind
            best = max(best, total)
        return best


def _spells(line: str, state: Any) -> bool:
    """Whether a line ends on this list, however it sets the list's items apart."""
    written = _PUNCTUATION.sub("", _SIGN.split(line)[-1])
    return isinstance(state, list) and written == _PUNCTUATION.sub("", "".join(map(str, state)))


def _is_plain(alignment: Alignment) -> bool:
    return alignment.segments[0].number is not None and alignment.sound >= _MOST * len(alignment.elements)


def _names_most(alignment: Alignment) -> bool:
    named = sum(element is not None for element in alignment.written)
    return alignment.segments[0].number is not None and named >= _MOST * len(alignment.elements)


def _outlasts(one: Alignment, other: Alignment) -> bool:
    """Whether it explains about as many steps and stays right for longer, so that the other's mark is in doubt."""
    return one.right_so_far > other.right_so_far and (one.states == other.states or one.sound >= _MOST * other.sound)


def _fit(alignment: Alignment) -> int:
    surplus = abs(len(alignment.states) - len(alignment.elements))
    return 2 * alignment.sound - len(alignment.states) - surplus + len(alignment.states) * _in_order(alignment)


def _in_order(alignment: Alignment) -> bool:
    return alignment.written == list(alignment.elements)
