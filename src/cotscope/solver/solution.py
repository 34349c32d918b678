"""What solving one input gives."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any, NamedTuple
from weakref import finalize

_IN_MEMORY_BYTES = 1_000_000


@dataclass(frozen=True)
class Solution:
    """The answer to one input, with the state and the reply of each chunk.

    `answer` is None if the chain broke off, and `failure` then says why. `calls` and `cost` count the replies that it
    rests on, whether they were bought now or stored before.

    Where rows are elements, `answer` is a list in the input's order. An element that failed is None in it, and
    `failures` says why, by its index.

    >>> solution = Solution(answer=3, failure=None, states=[2, 3], replies=["{Result: 2}", "{Result: 3}"])
    >>> solution.failure or solution.answer
    3
    """

    answer: Any
    failure: str | None
    states: Sequence[Any]
    replies: Sequence[str]
    calls: int | None = field(default=None, compare=False)
    cost: float | None = field(default=None, compare=False)
    failures: Mapping[int, str] = field(default_factory=dict, compare=False)


class Progress(NamedTuple):
    """How far one input has come, after a chunk. `cost` is None where no price is known."""

    elements: int
    calls: int
    cost: float | None


class DiskList(Sequence[Any]):
    """A list of texts that moves to disk as it grows, and is read through `load`."""

    def __init__(self, load: Callable[[str], Any] = str, on_disk: bool = True) -> None:
        # A limit of 0 is none.
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES if on_disk else 0)  # noqa: SIM115
        self._ends, self._load, self._lock = array("q", [0]), load, Lock()
        finalize(self, self._file.close)

    def append(self, text: str) -> None:
        self._ends.append(self._ends[-1] + self._file.write(text.encode()))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[one] for one in at]
        with self._lock:
            self._file.seek(self._ends[at])
            return self._load(self._file.read(self._ends[at + 1] - self._ends[at]).decode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | DiskList) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"{self[:20]} and {len(self) - 20:,} more" if len(self) > 20 else repr(self[:])

    def __reduce__(self) -> tuple[type[list[Any]], tuple[list[Any]]]:
        return list, (list(self),)
