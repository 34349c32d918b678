"""A recipe: a chunk size, votes, a template and a layout. The same loop runs it in a search and in production."""

from typing import NamedTuple

from cotscope.tasks.carry import Carry
from cotscope.tasks.each_form import Each


class Wording(NamedTuple):
    """A step template and a layout. `writes` is the text of a template that a model proposed.

    `carry` is what a search has chunks hand on, for a task that does not say so itself. With `each`, the model
    gives one result for each element instead.
    """

    template: str | None
    layout: str
    writes: str | None = None
    carry: Carry | None = None
    each: Each | None = None

    @classmethod
    def of_each(cls, each: Each, **changes: bool) -> "Wording":
        return cls(None, "numbered", each=each.model_copy(update=changes))

    def __str__(self) -> str:
        if self.each:
            return str(self.each)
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
