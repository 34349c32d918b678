"""Traces that keep a tally in their own way: they take strides, list only the hits, or write what each element adds.

A hit is an element that changes the state. A trace is followed only up to its first wrong step, so it does not matter
how garbled the rest is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from math import inf
from typing import Any, NamedTuple

from cotscope.tasks import Step
from cotscope.traces.alignments import FEWEST, Aligner, leads
from cotscope.traces.claims import Claim, ClaimReader
from cotscope.traces.verdicts import Verdict

# The share of the input by which the steps may fall short of it, or pass it, and still plainly go through it.
# A trace that opens with a stride is plainly no plan, and may be further off.
_SLACK, _SLACK_WITH_STRIDES = 0.25, 0.5
# Fewer single steps than this may be a plan.
_LONGER_THAN_A_PLAN = 5


class Walk(NamedTuple):
    """A trace as it is read under one way of working."""

    verdict: Verdict
    is_plain: bool = False
    """Whether each step takes one element, and its value is the state."""


class TallyReader:
    """Reads the traces of a task that has idle elements."""

    def __init__(self, aligner: Aligner) -> None:
        self._task, self._idle, self._claims = aligner.task, aligner.idle, ClaimReader(aligner)

    def read(self, start: Any, elements: Sequence[Any], text: str) -> Walk | None:
        """Of the likeliest cut into steps, the walk that stays right longest."""
        steps = self._task.walk(start, elements)
        if verdict := self._by_hits(self._claims.by_hits(text), steps):
            return Walk(verdict._replace(has_states=False))
        cuts = (list(self._walks(claims, steps)) for claims in self._claims.of(elements, text))
        return max(next(filter(None, cuts), []), key=lambda walk: walk.verdict.step or inf, default=None)

    def _by_hits(self, lines: list[Claim], steps: list[Step]) -> Verdict | None:
        """Such a trace is judged by the places that it gives, and else passes if it comes to the true total."""
        placed = [line for line in lines if line.place is not None and line.element not in (None, *self._idle)]
        verdict = self._of_hits([line._replace(value=None) for line in placed], steps)
        is_total_right = [line.number for line in lines if line.number is not None][-1:] == [steps[-1].after]
        places_all = len(placed) >= sum(step.element not in self._idle for step in steps)
        if verdict and verdict.step and (places_all or not is_total_right):
            return verdict
        return Verdict([True] * len(steps)) if is_total_right else None

    def _walks(self, claims: list[Claim], steps: list[Step]) -> Iterator[Walk]:
        if steps[0].before == self._task.start and [one.number for one in claims] in self._other_series(claims, steps):
            yield Walk(Verdict([True] * len(steps), has_states=False))
        hits = [claim for claim in claims if claim.element not in self._idle]
        verdict = self._of_hits(hits, steps)
        # Steps on idle elements show that a trace takes every element, unless they only sum those up.
        sums_up = all(claim.size > 1 for claim in claims if claim.element in self._idle)
        if verdict and (hits == claims or (sums_up and not verdict.step)):
            yield Walk(verdict)
        values = [claim for claim in claims if claim.value is not None]
        # A value at the very end alone is the total of a trace that writes none.
        if not values or (len(claims) > 1 and values == claims[-1:]):
            return
        has_states = all(claim.value is not None for claim in hits)
        verdict = self._in_turn(claims, steps, adds=False)._replace(has_states=has_states)
        walks = [Walk(verdict, is_plain=all(claim.size == 1 for claim in claims))]
        bare = [claim for claim in values if not claim.is_labelled]
        if bare and all(claim.value in range(claim.size + 1) for claim in bare):
            walks.append(Walk(self._in_turn(claims, steps, adds=True)._replace(has_states=False)))
        yield from (walk for walk in walks if not walk.verdict.step or _go_through(claims, len(steps)))

    def _other_series(self, claims: list[Claim], steps: list[Step]) -> Iterator[list[Any]]:
        """Numbers that are true of the input, though they are not its states."""
        task, start = self._task, steps[0].before
        named, elements = [claim.element for claim in claims], [step.element for step in steps]
        if named == elements:
            yield [len(steps) - step.number for step in steps]
            if elements.count(elements[0]) < len(elements):
                yield list(_times_seen(map(str, elements)))
            if not any(claim.is_labelled for claim in claims):
                yield from ([step.number - first for step in steps] for first in (0, 1))
        if named == elements[::-1] and task.fold(start, named) == steps[-1].after:
            yield [step.after for step in task.walk(start, named)]
        if all(element is None for element in named):
            hits = [step for step in steps if step.element not in self._idle]
            yield from ([hit.number - first for hit in hits] for first in (0, 1))
            yield from ([*opening, *(hit.after for hit in hits)] for opening in ([], [start]))
            yield [0 if step.element in self._idle else step.after for step in steps]

    def _in_turn(self, claims: list[Claim], steps: list[Step], adds: bool) -> Verdict:
        """With `adds`, a value that is not worded as a state is what its step adds."""
        task, done = self._task, 0
        for claim in claims:
            part = steps[done : done + self._size(claim, steps, done)]
            if not part:
                return _mark(done, "repeated", claim, past_end=True)
            if claim.value is None:
                is_right = None
            elif adds and not claim.is_labelled:
                is_right = claim.value == task.fold(task.start, [step.element for step in part])
            else:
                is_right = self._is_state(claim.value, part[-1])
            others = [step.number for step in part if claim.element not in (None, step.element)]
            # "The first four hold three a's" does not say that all four are a's.
            if others and not is_right and (len(part) == 1 or claim.element in self._idle):
                return _mark(others[0], "misread", claim)
            done += len(part)
            if is_right is False:
                return _mark(
                    done, "wrong_update" if claim.size == 1 and claim.element is not None else "unclear", claim
                )
        if done < len(steps):
            return _mark(done + 1, "skipped", claims[-1], past_end=True)
        return Verdict([True] * done)

    def _size(self, claim: Claim, steps: list[Step], done: int) -> int:
        """A step on "the following letters", all b's, takes as many b's as there are."""
        if not (claim.may_take_more and claim.element in self._idle):
            return claim.size
        return max(1, len(list(takewhile(lambda step: step.element == claim.element, steps[done:]))))

    def _of_hits(self, claims: list[Claim], steps: list[Step]) -> Verdict | None:
        if len(claims) < 2 or any(claim.element is None or claim.size > 1 for claim in claims):
            return None
        hits = [step for step in steps if step.element not in self._idle]
        places = _places(claims, [hit.number for hit in hits])
        if not places:
            return None
        for claim, place, hit in zip(claims, places, hits, strict=False):
            if place != hit.number or claim.element != hit.element:
                return _mark(min(place, hit.number), "misread", claim)
            if claim.value is not None and not self._is_state(claim.value, hit):
                return _mark(place, "wrong_update", claim)
        if len(places) < len(hits):
            return _mark(hits[len(places)].number, "skipped", claims[-1], past_end=True)
        if len(places) > len(hits):
            return _mark(min(places[len(hits)], len(steps)), "misread", claims[len(hits)])
        return Verdict([True] * len(steps))

    def _is_state(self, value: Any, step: Step) -> bool:
        return leads(self._task.agree, self._task.step, step.before, step.element, value)


def _places(claims: list[Claim], true: list[int]) -> list[int] | None:
    """Where the hits are said to stand, from 1. If that is not said, nobody can tell which was left out or made up."""
    said = [claim.place for claim in claims if claim.place is not None]
    if len(said) < len(claims) or said == [claim.value for claim in claims]:
        is_whole = FEWEST <= len(claims) == len(true) and all(claim.value is not None for claim in claims)
        return true if is_whole else None
    if said != sorted(said):
        return None
    from_zero = [place + 1 for place in said]
    return from_zero if said[0] == 0 or from_zero[:2] == true[:2] else said


def _go_through(claims: list[Claim], length: int) -> bool:
    """Whether these are plainly the steps of an input of this length."""
    covered = sum(claim.size for claim in claims)
    fewest = FEWEST if covered > len(claims) else max(FEWEST, min(length, _LONGER_THAN_A_PLAN))
    slack = _SLACK_WITH_STRIDES if claims[0].size > 1 else _SLACK
    return len(claims) >= fewest and abs(covered - length) <= max(1, slack * length)


def _times_seen(elements: Iterable[str]) -> Iterator[int]:
    seen = Counter[str]()
    for element in elements:
        seen[element] += 1
        yield seen[element]


def _mark(step: int, kind: str, claim: Claim, past_end: bool = False) -> Verdict:
    return Verdict([True] * (step - 1) + [False], step, kind, claim.line, past_end)
