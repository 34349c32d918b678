"""The file in data/scores with the traces that the page may show."""

import gzip
import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from cotscope.files import atomically

_NAME = "traces.json.gz"
_LEVEL = 5


def packed(traces: list[dict[str, Any]]) -> bytes:
    """Compressed by pyarrow's own zlib, whose version is locked, so that every machine writes the same bytes."""
    text = json.dumps(traces, separators=(",", ":"))
    return bytes(pa.Codec("gzip", _LEVEL).compress(text.encode()))


def write_traces(scores: Path, traces: list[dict[str, Any]]) -> None:
    with atomically(scores / _NAME) as path:
        path.write_bytes(packed(traces))


def read_traces(scores: Path) -> list[dict[str, Any]]:
    return list(json.loads(gzip.decompress((scores / _NAME).read_bytes())))
