"""A recipe: a chunk size, votes, a template and a layout. The same loop runs it in a search and in production."""

from collections.abc import Iterable
from math import ceil
from typing import Any, NamedTuple

from cotscope.protocols.chunks import chunks_of_size
from cotscope.protocols.loop import Chain, Memory, most_samples
from cotscope.protocols.memories.checked import puzzle_chain
from cotscope.protocols.problem import Problem
from cotscope.protocols.protocol import Procedure
from cotscope.protocols.single import chain_of_thought
from cotscope.tasks.carry import Carry


class Wording(NamedTuple):
    """A step template and a layout. `writes` is the text of a template that a model proposed.

    `carry` is what a search has chunks hand on, for a task that does not say so itself.
    """

    template: str | None
    layout: str
    writes: str | None = None
    carry: Carry | None = None

    def __str__(self) -> str:
        words = f"{self.template or 'no'} template, {self.layout}"
        return f"{words}, {self.carry.name}" if self.carry else words


class Recipe(NamedTuple):
    """How to solve a task: the chunk size, the lead that a value needs, and the wording.

    Without a chunk size, the input goes in one call, which is never sampled again.
    """

    wording: Wording
    chunk_size: int | None = None
    votes: int = 1
    condition: str | None = None
    """For a conversation: the policy that it stands for."""

    def __str__(self) -> str:
        if self.condition:
            return self.condition
        chunks = f"{self.chunk_size} a call" if self.chunk_size else "one chain"
        if self.votes > 1:
            return f"{chunks}, lead {self.votes}, {self.wording}"
        return f"{chunks}, {self.wording}"

    def procedure(self, length: int) -> Procedure:
        size = self.chunk_size
        if size is None:
            return Procedure(chain_of_thought, 1)
        return Procedure(
            lambda problem, ask: recipe_chain(problem, problem.whole.part, size, self.votes).run(ask),
            ceil(length / size) * most_samples(self.votes),
            further_calls=lambda problem: most_samples(self.votes) if problem.task.carried_between_chunks else 0,
        )


def recipe_chain(problem: Problem, elements: Iterable[Any], chunk_size: int, votes: int) -> Chain:
    """The chain that a recipe makes of these elements. A task that cannot be cut gets them in one call."""
    if problem.task.has_checker:
        return puzzle_chain(problem, chunk_size, votes)
    chunks = chunks_of_size(elements, chunk_size if problem.task.can_be_cut else None)
    return Chain(Memory(problem), chunks, votes)
