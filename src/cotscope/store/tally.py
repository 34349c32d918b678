"""What several processes have spent together, so that one cap holds for all of them."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from cotscope.store.ledger import Spent


class SharedTally:
    """One process's view of a file that holds a running total. Calls in flight are in it at their worst.

    A process that has not been heard of for `timeout` seconds is taken for dead, and its calls stay counted.
    """

    def __init__(self, path: Path, timeout: float) -> None:
        self.total = Spent()
        self._path = path
        self._timeout = timeout
        self._lock = FileLock(path.with_suffix(".lock"))
        self._name = uuid4().hex
        self._busy_until: dict[str, float] = {}

    @property
    def others_busy(self) -> bool:
        """Whether another process has calls in flight, whose bills may yet leave room."""
        return bool(self._busy_until.keys() - {self._name})

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Read the total, and keep every other process from changing it meanwhile."""
        with self._lock:
            # A power cut may leave the file empty. The next solver to start counts the stored replies again.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                calls, cost, busy_until = json.loads(self._path.read_bytes())
                self.total = Spent(calls, cost)
                self._busy_until = {name: until for name, until in busy_until.items() if until > time.time()}
            yield

    def add(self, change: Spent, busy: bool) -> None:
        """Only while it is `opened`. `busy` says whether this process has calls in flight."""
        self.total = self.total.plus(change)
        self._busy_until.pop(self._name, None)
        if busy:
            self._busy_until[self._name] = time.time() + self._timeout
        # Not through `atomically`, which would wait for the disk twice a call.
        scratch = self._path.with_suffix(".partial")
        scratch.write_text(json.dumps([*self.total, self._busy_until]))
        scratch.replace(self._path)
