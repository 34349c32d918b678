"""data/datasets/<experiment>.parquet, with one row group for each block of items."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cotscope.errors import UserError, at
from cotscope.files import atomically
from cotscope.parsing.values import coerce, from_json, to_json
from cotscope.study.experiments import Design, Group
from cotscope.tasks import Item, is_built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.loading.own_tasks import check_inputs
from cotscope.tasks.own_code import blaming, source_of

# Even, so that an item and its partner share a block.
BLOCK = 250
SCHEMA = pa.schema(
    {
        "item_id": pa.string(),
        "task": pa.string(),
        "length": pa.int64(),
        "lengths": pa.string(),
        "input": pa.string(),
        "truth": pa.string(),
    }
)
_INDEX = b"cotscope.blocks"


def draw_block(group: Group, seed: int, block: int) -> list[Item]:
    task, indices = group.task, range(block * BLOCK, min((block + 1) * BLOCK, group.size))
    with at(f"task {task.name}"), blaming(source_of(task)):
        items = [group.given[index] if group.given else draw_item(task, seed, group.span, index) for index in indices]
        if not is_built_in(task) and not task.items_from_data:
            check_inputs(task, (item.input for item in items))
    return items


def write_datasets(designs: Mapping[str, Design], seed: int, folder: Path) -> None:
    for slug, design in designs.items():
        blocks = [(group, block) for group in design.groups.values() for block in range(-(-group.size // BLOCK))]
        schema = SCHEMA.with_metadata({_INDEX: json.dumps([_label(*block) for block in blocks])})
        with atomically(folder / f"{slug}.parquet") as path, pq.ParquetWriter(path, schema, compression="zstd") as out:
            for group, block in blocks:
                rows = [_row(group, item) for item in draw_block(group, seed, block)]
                out.write_table(pa.Table.from_pylist(rows, schema))


class Datasets:
    """Reads the items that the datasets stage wrote."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, tuple[Any, dict[str, int]]] = {}

    def block(self, experiment: str, group: Group, block: int) -> list[Item]:
        path = self._folder / f"{experiment}.parquet"
        try:
            if experiment not in self._files:
                file = pq.ParquetFile(path)
                labels = json.loads(file.schema_arrow.metadata[_INDEX])
                self._files[experiment] = file, {label: position for position, label in enumerate(labels)}
            file, positions = self._files[experiment]
            rows = file.read_row_group(positions[_label(group, block)], use_threads=False).to_pylist()
        except (OSError, KeyError, TypeError, pa.ArrowException):
            raise UserError(
                f"data/datasets/{path.name} is missing or does not fit params.yaml. Run `dvc repro`."
            ) from None
        task, items = group.task, []
        for row in rows:
            given = coerce(from_json(row["input"]), task.input_kind)
            items.append(Item(row["item_id"], given, coerce(from_json(row["truth"]), task.kind), task.start_of(given)))
        return items


def _label(group: Group, block: int) -> str:
    return f"{group.task.name} {group.span} {block * BLOCK}-{min((block + 1) * BLOCK, group.size)}"


def _row(group: Group, item: Item) -> dict[str, Any]:
    return {
        "item_id": item.id,
        "task": group.task.name,
        "length": group.task.length(item.input),
        "lengths": str(group.span),
        "input": to_json(item.input),
        "truth": to_json(item.truth),
    }
