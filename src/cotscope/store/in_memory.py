"""A store that writes nothing, for a service that may keep no reply on disk."""

import os
from collections import OrderedDict
from pathlib import Path
from typing import Any

from cotscope.replies import Reply
from cotscope.store import Journal, Record, Store
from cotscope.store.ledger import Ledger, Spent

MOST_REPLIES = 20_000
# No file can lie in it.
_NOWHERE = Path(os.devnull)


def store_in_memory() -> Store:
    return Store(_NoRecord(_NOWHERE), _RecentReplies())


class _NoRecord(Record):
    """An empty record."""

    def write_about(self, **facts: Any) -> None:
        self.about |= facts

    def _read_about(self) -> dict[str, Any]:
        return {}


class _NoLedger(Ledger):
    """Nothing outlasts the process, so nothing needs to be entered for a later one."""

    def enter(self, amount: Spent, writer: str) -> None:
        pass

    def give_up(self, key: str, cause: str) -> None:
        pass


class _RecentReplies(Journal):
    """The replies that were last used."""

    def __init__(self) -> None:
        super().__init__(_NOWHERE)
        self.ledger = _NoLedger(_NOWHERE)
        self._replies: OrderedDict[str, Reply] = OrderedDict()

    @property
    def empty(self) -> bool:
        return not self._replies

    def check_writable(self) -> None:
        pass

    def get(self, key: str) -> Reply | None:
        if key in self._replies:
            self._replies.move_to_end(key)
        return self._replies.get(key)

    def put(self, reply: Reply) -> None:
        self._replies[reply.key] = reply
        if len(self._replies) > MOST_REPLIES:
            self._replies.popitem(last=False)
