"""What several processes have spent together, so that one cap holds for all of them."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import uuid4

from filelock import FileLock

from cotscope.store.ledger import Spent


class SpendingTally(ABC):
    """One process's view of a file that holds a running total. Calls in flight are in it at their worst.

    A process that has not been heard of for `timeout` seconds is taken for dead, and its calls stay counted.
    """

    def __init__(self, timeout: float) -> None:
        self.total = Spent()
        self._timeout = timeout
        self._name = uuid4().hex
        self._busy_until: dict[str, float] = {}

    @property
    def others_busy(self) -> bool:
        """Whether another process has calls in flight, whose bills may yet leave room."""
        return bool(self._busy_until.keys() - {self._name})

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Read the total, and keep every other process from changing it meanwhile."""
        with self._locked():
            # A power cut may leave the file empty. The next solver to start counts the stored replies again.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                calls, cost, busy_until = json.loads(self._read())
                self.total = Spent(calls, cost)
                self._busy_until = {name: until for name, until in busy_until.items() if until > time.time()}
            yield

    def add(self, change: Spent, busy: bool) -> None:
        """Only while it is `opened`. `busy` says whether this process has calls in flight."""
        self.total = self.total.plus(change)
        self._busy_until.pop(self._name, None)
        if busy:
            self._busy_until[self._name] = time.time() + self._timeout
        self._write(json.dumps([*self.total, self._busy_until]).encode())

    @abstractmethod
    def _locked(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def _read(self) -> bytes: ...

    @abstractmethod
    def _write(self, data: bytes) -> None: ...


class SharedTally(SpendingTally):
    """A tally in a folder, which any process can join."""

    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(timeout)
        self._path = path
        self._lock = FileLock(path.with_suffix(".lock"))

    def _locked(self) -> AbstractContextManager[Any]:
        return self._lock

    def _read(self) -> bytes:
        return self._path.read_bytes()

    def _write(self, data: bytes) -> None:
        # Not through `atomically`, which would wait for the disk twice a call.
        scratch = self._path.with_suffix(".partial")
        scratch.write_bytes(data)
        scratch.replace(self._path)


class ForksTally(SpendingTally):
    """A tally in an open file that has no name, which only a process and its forks can reach."""

    def __init__(self, file: IO[bytes], timeout: float) -> None:
        super().__init__(timeout)
        self._file = file.fileno()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl

        fcntl.lockf(self._file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _read(self) -> bytes:
        return os.pread(self._file, os.fstat(self._file).st_size, 0)

    def _write(self, data: bytes) -> None:
        # In one write, so that no kill can leave half of it.
        os.pwrite(self._file, data.ljust(os.fstat(self._file).st_size), 0)


def nameless_file() -> IO[bytes]:
    """In memory where the system has such files, since a container may have no folder to write to."""
    return os.fdopen(os.memfd_create("cotscope-tally"), "r+b") if hasattr(os, "memfd_create") else TemporaryFile()
