"""The two ways to cut an input: into a number of chunks, as the first paper does, or into chunks of one size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from cotscope.tasks.carry import Finishing


class Chunk(NamedTuple):
    """The whole input, or a run of its elements that begins after `offset` others."""

    part: Any
    number: int = 1
    offset: int = 0
    final: bool = True

    @property
    def is_finish(self) -> bool:
        """Whether it stands for the call that turns a carry into the answer."""
        return isinstance(self.part, Finishing)


def even_chunks(elements: Sequence[Any], count: int) -> list[Chunk]:
    """`count` chunks whose sizes differ by at most 1, the longer first."""
    size, longer = divmod(len(elements), count)
    cuts = [index * size + min(index, longer) for index in range(count + 1)]
    return [Chunk(elements[cuts[i] : cuts[i + 1]], i + 1, cuts[i], i + 1 == count) for i in range(count)]


def chunks_of_size(elements: Iterable[Any], size: int | None) -> Iterator[Chunk]:
    """Chunks of `size` elements but for the last, so that an appended element changes no earlier chunk.

    Without a size, the input is one chunk as it stands.
    """
    if size is None:
        yield Chunk(elements)
        return
    stream = iter(elements)
    part, number = list(islice(stream, size)), 1
    while part:
        following = list(islice(stream, size))
        yield Chunk(part, number, (number - 1) * size, final=not following)
        part, number = following, number + 1


def with_finish(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """For a task with a carry: every chunk hands it on, and one with no elements follows. A whole input needs none."""
    for chunk in chunks:
        if chunk.final and chunk.number > 1:
            yield chunk._replace(final=False)
            yield Chunk(Finishing(), chunk.number + 1, chunk.offset + len(chunk.part))
        else:
            yield chunk
