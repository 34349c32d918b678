"""The reply store: a versioned record, and a journal of everything ever bought in this folder."""

from collections.abc import Iterator

from cotscope.replies import Reply
from cotscope.store.journal import Journal
from cotscope.store.record import Record

__all__ = ["Journal", "Record", "Store"]


class Store:
    """A model's record and journal together.

    Of two replies to one key the record's wins, then the earliest; but any real reply beats an overflow.
    """

    def __init__(self, record: Record, journal: Journal | None = None) -> None:
        self.record = record
        self.retry_too_long = 0.0
        """An overflow that was stored before this time counts as missing."""
        self.skipped: set[str] = set()
        """The keys that a replay does without, where they have no reply."""
        self.unrecorded = False
        """Whether any reply has come from the journal."""
        self._journal = journal

    @property
    def journal(self) -> Journal:
        if self._journal is None:
            raise TypeError("this store is the record alone")
        return self._journal

    @property
    def empty(self) -> bool:
        return self.record.empty and self.journal.empty

    def get(self, key: str) -> Reply | None:
        reply = self._winner(key)
        return None if reply and reply.finish_reason == "too_long" and reply.time < self.retry_too_long else reply

    def failing(self) -> set[str]:
        """The keys that have been given up on, here or wherever the record was made."""
        return self.record.skipped() | self.journal.ledger.failing()

    def replies(self) -> Iterator[Reply]:
        """Those of the record and of the journal. One that is in both comes twice."""
        yield from self.record.replies()
        yield from self._journal.written_by("") if self._journal else ()

    def bought(self) -> Iterator[Reply]:
        """Every reply that was paid for, whether or not anything uses it."""
        yield from self.journal.written_by("")
        yield from (reply for reply in self.record.replies() if self.journal.get(reply.key) is None)

    def _winner(self, key: str) -> Reply | None:
        recorded = self.record.get(key)
        if self._journal is None or (recorded and recorded.finish_reason != "too_long"):
            return recorded
        noted = self._journal.get(key)
        if noted is None or (recorded and noted.finish_reason == "too_long" and noted.time <= recorded.time):
            return recorded
        self.unrecorded = True
        return noted
