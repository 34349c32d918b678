"""What a search asks for, and what it gets back."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from cotscope.protocols.recipe import Recipe
from cotscope.scores import ChainOutcome, Judged


class Batch(NamedTuple):
    """Items `start` up to `stop` under a recipe. They are drawn at `length`, or without one are the task's own rows."""

    recipe: Recipe
    length: int | None
    start: int
    stop: int


class Trial(NamedTuple):
    """One item under one recipe. `wrong_chunks` is None where the true states are not known."""

    chain: ChainOutcome
    calls: float = 1
    tokens: float = 0
    dollars: float | None = None
    chunks: int = 1
    wrong_chunks: int | None = None
    shown: str = ""
    """The prompt and the reply of a call that went wrong, for a proposer to read."""
    reported: ChainOutcome | None = None
    """The chain as the report gives it, where the search steers by another unit of length."""
    row_length: int | None = None
    """Where the item is one of the task's own rows: its length, in the unit that chunks are counted in."""
    elements: Sequence[Judged] = ()
    """Where it was asked for one result for each element, and the true ones are known."""
    first_call: str = ""
    """The key of its first reply, which rows that went into one call share."""
    reasoning_tokens: float = 0


Measure = Callable[[Sequence[Batch]], Awaitable[list[list[Trial]]]]


class Exhausted(Exception):
    """`measure` raises this when the search's budget is spent."""


class Work(NamedTuple):
    """Calls, and their steps all together."""

    calls: float
    steps: float
