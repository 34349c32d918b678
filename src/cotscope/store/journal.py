"""The journal: every reply, written before anything uses it. Append-only, one file for each writer."""

import os
import time
from collections.abc import Iterator
from functools import lru_cache
from io import FileIO
from pathlib import Path
from uuid import uuid4

from cotscope.errors import UserError, note
from cotscope.files import atomically, check_writable
from cotscope.replies import Reply
from cotscope.store.entries import SUFFIX, SUFFIXES, decode, encode, entries
from cotscope.store.index import Index, Place, set_aside
from cotscope.store.ledger import Ledger

# A killed process loses nothing that it wrote; a power cut may lose this many seconds.
_SYNC_SECONDS = 1.0


class Journal:
    """The journal files of one model.

    Only a journal with a `damaged` folder moves files. `writer` begins the name of its own file.
    """

    def __init__(self, folder: Path, damaged: Path | None = None, writer: str = "live") -> None:
        self.writer = writer
        self.ledger = Ledger(folder)
        self.folder = folder
        self._damaged = damaged
        self._index = Index()
        self._paths: list[Path] = []
        self._read_up_to: dict[Path, int] = {}
        self._loaded = False
        self._out: FileIO | None = None
        self._own = 0
        self._synced_at = 0.0
        self._reader = lru_cache(maxsize=32)(lambda number: self._paths[number].open("rb", buffering=0))

    @property
    def empty(self) -> bool:
        return not self._files()

    def check_writable(self) -> None:
        check_writable(self.folder)

    def get(self, key: str) -> Reply | None:
        if not self._loaded:
            self.refresh()
        place = self._index.get(key)
        if place is None:
            return None
        file = self._reader(place[0])
        file.seek(place[1])
        return decode(file.read(place[2]), self._paths[place[0]])

    def put(self, reply: Reply) -> None:
        entry = encode(reply)
        try:
            out = self._out or self._begin()
            if out.write(entry) != len(entry):
                raise OSError("the disk is full")
            if time.monotonic() - self._synced_at > _SYNC_SECONDS:
                os.fsync(out.fileno())
                self._synced_at = time.monotonic()
        except OSError as error:
            # A later entry must not follow a torn one.
            self._out = None
            raise UserError(
                f"a reply cannot be written to {self.folder}: {error.strerror or error}. Make room and run again."
            ) from None
        path = self._paths[self._own]
        offset = self._read_up_to[path]
        self._read_up_to[path] = offset + len(entry)
        self._index.add([(reply.key, reply.finish_reason, reply.time, (self._own, offset, len(entry)))])

    def close(self) -> None:
        """A later `put` begins a new file."""
        self.ledger.close()
        if self._out:
            out, self._out = self._out, None
            with out:
                os.fsync(out.fileno())

    def refresh(self) -> None:
        """Take in what other writers have added."""
        first, self._loaded = not self._loaded, True
        for path in self._files():
            if path.stat().st_size <= self._read_up_to.get(path, 0):
                continue
            # On a network disk, a file that was open before may still show its old end.
            self._reader.cache_clear()
            broken: list[int] = []
            if first and self._damaged:
                path = self._repaired(path, self._damaged)
            self._index.add(self._entries(path, broken))
            if broken:
                note(f"{path}: {len(broken)} damaged entries are passed over.")

    def written_by(self, writer: str) -> Iterator[Reply]:
        for path in self._files(writer):
            yield from (entry.reply for entry in entries(path) if entry.reply)

    def _files(self, writer: str = "") -> list[Path]:
        return sorted(path for suffix in SUFFIXES for path in self.folder.glob(f"{writer}*{suffix}"))

    def _begin(self) -> FileIO:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{self.writer}-{uuid4().hex}{SUFFIX}"
        self._out, self._own = FileIO(path, "x"), self._number(path)
        return self._out

    def _number(self, path: Path) -> int:
        if path not in self._read_up_to:
            self._read_up_to[path] = 0
            self._paths.append(path)
        return self._paths.index(path)

    def _entries(self, path: Path, broken: list[int]) -> Iterator[tuple[str, str, float, Place]]:
        number = self._number(path)
        for offset, size, reply in entries(path, self._read_up_to[path]):
            if reply:
                yield reply.key, reply.finish_reason, reply.time, (number, offset, size)
            else:
                broken.append(offset)
            self._read_up_to[path] = offset + size

    def _repaired(self, path: Path, damaged: Path) -> Path:
        broken = sum(entry.reply is None for entry in entries(path))
        if not broken:
            return path
        saved = path.with_name(f"saved-{uuid4().hex}{SUFFIX}")
        with atomically(saved) as scratch, scratch.open("wb") as out:
            out.writelines(encode(entry.reply) for entry in entries(path) if entry.reply)
        moved = set_aside(path, damaged)
        note(f"{path} has {broken} damaged entries. It is set aside as {moved}, and the rest is used.")
        return saved
