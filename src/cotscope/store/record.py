"""The record: the replies that a study has used, in parquet files that are added to and never changed.

A file is named by its hash, so that damage shows, and so that two branches merge without conflict.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from cotscope.errors import UserError, note
from cotscope.files import digest_of, scratch_in, settle, write_text
from cotscope.replies import Reply
from cotscope.store.index import Index, check_format, set_aside

# A new column needs no new format: files without it are read with its default, and older releases pass it over.
FORMAT = 1
_COLUMNS = dict.fromkeys([*Reply._fields[:10], "item_id", *Reply._fields[10:]], "string")
_COLUMNS |= dict.fromkeys([name for name in _COLUMNS if name.endswith("_tokens")] + ["retries"], "int64")
_COLUMNS |= dict.fromkeys(["time", "cost"], "float64")
# The underscore keeps parquet readers from taking it for data.
ABOUT = "_store.json"
_GROUP_ROWS = 250


class Record:
    """The parquet files of one model.

    Only a record with a `damaged` folder moves files; any other passes over a damaged one and lists it.
    """

    def __init__(self, folder: Path, damaged: Path | None = None) -> None:
        self.folder = folder
        self.unreadable: list[Path] = []
        self._damaged = damaged
        self._index = Index()
        self._parts: list[Path] = []
        self._file = lru_cache(maxsize=4)(lambda part: _arrow()[1].ParquetFile(self._parts[part]))
        self._group = lru_cache(maxsize=32)(self._read_group)
        self.about = self._read_about()
        self.choices = {
            path.name.split("-")[1]: path.read_text("utf-8", "replace")
            for path in sorted(folder.glob("_search-*-*.json"))
        }
        """What each finished search chose, as JSON, by the key of its settings."""
        for path in sorted(folder.glob("*.parquet")):
            self._take_in(path)

    @property
    def empty(self) -> bool:
        return not self._parts

    def get(self, key: str) -> Reply | None:
        place = self._index.get(key)
        return self._group(place[0], place[1])[place[2]] if place else None

    def add(self, replies: Iterable[tuple[Reply, str]]) -> None:
        """Add one file of replies, each with its item's id."""
        rows = [{**reply._asdict(), "item_id": item} for reply, item in replies]
        if not rows:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        scratch = scratch_in(self.folder)
        try:
            pa, pq = _arrow()
            table = pa.Table.from_pylist(rows, pa.schema(_COLUMNS, metadata={"cotscope.format": str(FORMAT)}))
            pq.write_table(table, scratch, _GROUP_ROWS, compression="zstd", write_statistics=False)
            path = self.folder / _name(scratch)
            settle(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
        self._take_in(path)

    def replies(self) -> Iterator[Reply]:
        for part in range(len(self._parts)):
            for number in range(self._file(part).num_row_groups):
                yield from self._read_group(part, number)

    def skipped(self) -> set[str]:
        """The keys that a study has been finished without. A reply to one of them, once there is one, wins."""
        return {
            key for path in self.folder.glob("_skipped-*.txt") for key in path.read_text("ascii", "replace").split()
        }

    def add_skipped(self, keys: set[str]) -> None:
        text = "".join(f"{key}\n" for key in sorted(keys - self.skipped()))
        if text:
            write_text(self.folder / f"_skipped-{hashlib.sha256(text.encode()).hexdigest()[:16]}.txt", text)

    def add_choices(self, key: str, text: str) -> None:
        """Replaces any earlier choices of the same search."""
        path = self.folder / f"_search-{key}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json"
        write_text(path, text + "\n")
        for earlier in set(self.folder.glob(f"_search-{key}-*.json")) - {path}:
            earlier.unlink()
        self.choices[key] = text

    def write_about(self, **facts: Any) -> None:
        self.about |= {"format": FORMAT, **facts}
        write_text(self.folder / ABOUT, json.dumps(self.about, indent=2, sort_keys=True) + "\n")

    def _read_about(self) -> dict[str, Any]:
        path = self.folder / ABOUT
        try:
            about = json.loads(path.read_bytes())
            check_format(about["format"], FORMAT, path)
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            self._pass_over(path)
            return {}
        return about

    def _take_in(self, path: Path) -> None:
        pa, pq = _arrow()
        try:
            file = pq.ParquetFile(path)
            check_format(int(file.schema_arrow.metadata[b"cotscope.format"]), FORMAT, path)
            if path.name.startswith("part-") and path.name != _name(path):
                raise ValueError("the content has changed")
            columns = ["key", "finish_reason", "time"]
            groups = [
                file.read_row_group(n, columns, use_threads=False).to_pydict() for n in range(file.num_row_groups)
            ]
        except PermissionError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}.") from None
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
            self._pass_over(path)
            return
        self._parts.append(path)
        self._index.add(
            (key, finish, time, (len(self._parts) - 1, number, row))
            for number, group in enumerate(groups)
            for row, (key, finish, time) in enumerate(zip(*(group[column] for column in columns), strict=True))
        )

    def _pass_over(self, path: Path) -> None:
        self.unreadable.append(path)
        moved = f" It is set aside as {set_aside(path, self._damaged)}." if self._damaged else ""
        note(f"{path} is damaged.{moved} The other replies are used.")

    def _read_group(self, part: int, number: int) -> list[Reply]:
        file = self._file(part)
        present = [field for field in Reply._fields if field in file.schema_arrow.names]
        group = file.read_row_group(number, present, use_threads=False)
        columns = {
            field: [default] * len(group) for field, default in Reply._field_defaults.items()
        } | group.to_pydict()
        return list(map(Reply, *(columns[field] for field in Reply._fields)))


def _arrow() -> tuple[Any, Any]:
    """Imported late, since the solver has an empty record and must start at once."""
    import pyarrow
    import pyarrow.parquet

    return pyarrow, pyarrow.parquet


def _name(path: Path) -> str:
    return f"part-{digest_of(path)[:16]}.parquet"
