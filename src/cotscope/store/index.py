"""What the record and the journal share: an index, a check of the format, and a place for damaged files."""

import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from cotscope.errors import UserError

_OVERFLOWS_LAST = 1e12

Place = tuple[int, int, int]


class Index:
    """Finds where the reply to a key lies.

    It is a private, temporary SQLite database: memory stays flat at millions of replies, and nothing is locked.
    """

    def __init__(self) -> None:
        self._empty = True
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-16000;"
            "CREATE TABLE places (key TEXT PRIMARY KEY, rank REAL, file INT, a INT, b INT) WITHOUT ROWID"
        )

    def add(self, entries: Iterable[tuple[str, str, float, Place]]) -> None:
        """Each entry is a key, its finish reason, its time and its place.

        The earliest real reply wins. Of overflows the latest does, which shows that the call was asked again.
        """
        try:
            added = self._db.executemany(
                "INSERT INTO places VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "rank=excluded.rank, file=excluded.file, a=excluded.a, b=excluded.b WHERE excluded.rank < rank",
                (
                    (key, _OVERFLOWS_LAST - time if finish == "too_long" else time, *place)
                    for key, finish, time, place in entries
                ),
            )
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary folder cannot hold the index of replies ({error})") from None
        self._empty = self._empty and not added.rowcount

    def get(self, key: str) -> Place | None:
        if self._empty:
            return None
        return self._db.execute("SELECT file, a, b FROM places WHERE key=?", (key,)).fetchone()


def check_format(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise UserError(
            f"{path} is in reply format {version}, but this cotscope knows only up to {newest}. "
            "Upgrade cotscope; nothing was changed."
        )


def set_aside(path: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path, folder / f"{uuid4().hex[:8]}-{path.name}"))
