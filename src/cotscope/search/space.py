"""The recipes that a search for a fix may try, and the items that it has for choosing and for confirming."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.sequential import SequentialTest
from cotscope.tasks.carry import Carry
from cotscope.tasks.each_form import Each

_SIZES = (500, 200, 100, 50, 25, 20, 10, 5, 4, 2, 1)
_EACH_SIZES = (50, 20, 10, 5, 1)
MOST_VOTES = 7
# Drawn items from this index on are for confirming, and each recipe gets its own stretch of them.
_FRESH = 1_000_000
# The share of a task's own rows that is for choosing.
_CHOOSING = 0.25
# No test can show an accuracy of 1.
HIGHEST_TARGET = 0.999
# A test ends at the latest when a recipe just at the target would have failed this often.
_MOST_FAILURES = 90


@dataclass(frozen=True)
class Space:
    """The recipes that a search may try.

    `wordings` begins with the study's own. `rows` counts the task's own rows, where items are not drawn.
    """

    length: int
    target: float
    wordings: Sequence[Wording]
    chunked: bool = True
    rows: int | None = None
    max_chunk: int | None = None
    own_carry: Carry | None = None
    """That which the task itself has."""
    samples_differ: bool = True
    """False where a seed, or a temperature of 0, makes votes copies of each other."""
    listed: Sequence[list[Recipe]] = ()
    """For a conversation or a puzzle: all the recipes that there are to try, in stages."""
    each: Each | None = None
    """That which the task's file has."""
    margin: float | None = None
    """Takes the place of the target, where a recipe is to stay within this much of one row a call."""

    def recipe(self, wording: Wording, size: int, votes: int = 1) -> Recipe:
        """An input that goes whole is asked in the user's own prompt, and needs no carry. One element needs no echo."""
        if wording.each and size == 1:
            return Recipe(Wording.of_each(wording.each, echo=False), size, votes)
        return Recipe(wording._replace(carry=None) if size >= self.length else wording, size, votes)

    def most_votes(self, wording: Wording, size: int) -> int:
        """No two samples word their notes alike, so those cannot be voted on."""
        carry = None if wording.each else wording.carry or self.own_carry
        keeps_notes = carry and not carry.answer and size < self.length
        return MOST_VOTES if self.samples_differ and not keeps_notes else 1

    @property
    def sizes(self) -> list[int]:
        """From the largest down."""
        largest = min(self.length, self.max_chunk or self.length)
        parts = {
            largest,
            *(-(-self.length // part) for part in (2, 3)),
            *(size for size in _SIZES if size < self.length / 3),
        }
        return sorted((size for size in parts if size <= largest), reverse=True) if self.chunked else [self.length]

    def sizes_for(self, wording: Wording) -> list[int]:
        if not wording.each:
            return self.sizes
        largest = min(self.sizes[0], _EACH_SIZES[0])
        return [largest, *(size for size in _EACH_SIZES if size < largest)]

    @property
    def choosing(self) -> int:
        return _FRESH if self.rows is None else int(_CHOOSING * self.rows)

    @property
    def test(self) -> SequentialTest:
        target = min(self.target, HIGHEST_TARGET)
        most = ceil(_MOST_FAILURES / (1 - target))
        return SequentialTest(target, most if self.rows is None else min(most, self.rows - self.choosing))


def rows_for(items: float) -> int:
    """The rows that leave this many for confirming."""
    return int(items / (1 - _CHOOSING)) + 1
