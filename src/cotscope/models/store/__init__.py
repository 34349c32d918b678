"""The reply store: a versioned record, and a journal of everything ever bought in this folder."""

from cotscope.models.store.journal import Journal
from cotscope.models.store.record import Record
from cotscope.replies import Reply

__all__ = ["Journal", "Record", "Store"]


class Store:
    """Of two replies to one key the record's wins, then the earliest; but any real reply beats an overflow."""

    def __init__(self, record: Record, journal: Journal | None = None) -> None:
        self.record = record
        self.journal = journal
        self.unrecorded = False
        """Whether any reply has come from the journal."""

    def get(self, key: str) -> Reply | None:
        recorded = self.record.get(key)
        if self.journal is None or (recorded and recorded.finish_reason != "too_long"):
            return recorded
        noted = self.journal.get(key)
        if noted is None or (recorded and noted.finish_reason == "too_long" and noted.time <= recorded.time):
            return recorded
        self.unrecorded = True
        return noted
