"""A reply as an entry of a journal file, in each format that a release has written.

Format 1 is a line of JSON with a checksum, in a `.jsonl` file. Format 2 is a line of JSON compressed by itself as a
gzip member, in an `.ndjson.gz` file. So a reply is on disk with one write, damage costs only the reply that it hits,
and `zcat` reads the file.
"""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cotscope.replies import Reply
from cotscope.store.index import check_format

FORMAT = 2
SUFFIX = ".ndjson.gz"
SUFFIXES = (".jsonl", SUFFIX)
_GZIP = 31
# At zlib's usual level of 8, clearing its tables takes longer than compressing a reply.
_MEMORY_LEVEL = 5
_MEMBER = b"\x1f\x8b\x08\0\0\0\0\0"
_PIECE = 4096
_CHECKED_LINE = re.compile(rb'\{"format":(\d{1,8}),"crc":"([0-9a-f]{8})","reply":(.*)\}\n', re.DOTALL)
_DEFAULTS = Reply._field_defaults
_compact = json.JSONEncoder(separators=(",", ":")).encode


class JournalEntry(NamedTuple):
    """One reply in a journal's file, and where it lies.

    `reply` is None where these bytes are damaged.
    """

    offset: int
    size: int
    reply: Reply | None


def encode(reply: Reply) -> bytes:
    fields = {name: value for name, value in zip(reply._fields, reply, strict=True) if value != _DEFAULTS[name]}
    packer = zlib.compressobj(wbits=_GZIP, memLevel=_MEMORY_LEVEL)
    return packer.compress(f'{{"format":{FORMAT},"reply":{_compact(fields)}}}\n'.encode()) + packer.flush()


def decode(data: bytes, path: Path) -> Reply:
    return _reply(zlib.decompress(data, _GZIP) if path.name.endswith(SUFFIX) else data, path)


def entries(path: Path, offset: int = 0) -> Iterator[JournalEntry]:
    """A last entry without its end is still being written, or was cut by a kill, and is left out."""
    with path.open("rb") as file:
        yield from (_members if path.name.endswith(SUFFIX) else _lines)(file, path, offset)


def _reply(line: bytes, path: Path) -> Reply:
    entry = json.loads(line.decode())
    check_format(entry["format"], FORMAT, path)
    return Reply(**{name: value for name, value in entry["reply"].items() if name in _DEFAULTS})


def _lines(file: BinaryIO, path: Path, offset: int) -> Iterator[JournalEntry]:
    file.seek(offset)
    for line in file:
        if not line.endswith(b"\n") and b'{"format":'.startswith(line[:10]):
            return
        version = re.match(rb'\{"format": ?(\d{1,8})\b', line)
        if version:
            check_format(int(version[1]), FORMAT, path)
        parts = _CHECKED_LINE.fullmatch(line)
        sound = parts and int(parts[2], 16) == zlib.crc32(parts[3])
        yield JournalEntry(offset, len(line), _reply(line, path) if sound else None)
        offset += len(line)


def _members(file: BinaryIO, path: Path, offset: int) -> Iterator[JournalEntry]:
    # What a writer adds meanwhile is for the next reading; it would make an unfinished entry look like a damaged one.
    size = path.stat().st_size
    while offset < size:
        file.seek(offset)
        unpacker, pieces, broken = zlib.decompressobj(_GZIP), [], False
        try:
            while not unpacker.eof and (piece := file.read(min(_PIECE, size - file.tell()))):
                pieces.append(unpacker.decompress(piece))
        except zlib.error:
            broken = True
        if unpacker.eof:
            end, reply = file.tell() - len(unpacker.unused_data), _reply(b"".join(pieces), path)
        else:
            end, reply = _next_member(file, offset + 1, size), None
            if end == size and not broken:
                return
        yield JournalEntry(offset, end - offset, reply)
        offset = end


def _next_member(file: BinaryIO, offset: int, size: int) -> int:
    for start in range(offset, size, _PIECE):
        file.seek(start)
        found = file.read(_PIECE + len(_MEMBER)).find(_MEMBER)
        if found >= 0:
            return min(start + found, size)
    return size
