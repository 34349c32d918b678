"""One reply in a log, whatever tool wrote it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cotscope.messages import Message


class Logged(NamedTuple):
    """One reply in a log.

    `values` are under the names of a plain table's columns. `source` is what `--column` reads.
    """

    place: str
    values: dict[str, Any]
    source: Mapping[str, Any]
    messages: list[Message] | None = None
    usage: tuple[int | None, int | None] = (None, None)
    reasoning: str = ""
    unit: str | None = None
    """The text that stands for the item, where the messages differ from one repeat of it to the next."""
    targets: Sequence[str] = ()
    """All the right answers, where there are several."""
    extracted: str | None = None
    """What the other tool took for the answer."""
    their_score: float | None = None
    has_semicolons: bool = False
    """Whether its row's cells are parted so, which suggests a decimal comma."""
