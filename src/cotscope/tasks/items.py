"""Items: each depends only on the seed, the task, its cell's lengths and its index."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from random import Random
from typing import Any

from cotscope.errors import note_once
from cotscope.params.sections import Span
from cotscope.parsing.values import to_json
from cotscope.tasks.base import Task
from cotscope.tasks.definition import Item

# Enough draws to meet every answer that a length can reach.
_SURVEY = 400
# Answers are dealt from a shuffled deck that holds each this many times, so that even a small cell is balanced.
_DECK_COPIES = 2
_SAMPLE_ROWS = 50
_USUAL_LENGTH, _FEW_ANSWERS = 8, 5


def draw_item(task: Task[Any], seed: int, span: Span, index: int) -> Item:
    cell = f"{task.name}-L{span}-s{seed}"
    rng = Random(f"{cell}-{index}")
    length = rng.randint(span.min, span.max)
    given = task.instance(rng, length)
    if task.balanced:
        deck = list(_reachable(task, length)) * _DECK_COPIES
        deal, card = divmod(index, len(deck))
        Random(f"{cell}-deck-{deal}").shuffle(deck)
        while to_json(task.truth(given)) != deck[card]:
            given = task.instance(rng, length)
    return task.item_of(f"{cell}-{index}", given)


def sample_item(task: Task[Any], seed: str, length: int) -> Item:
    """An item to try the task out on: of this length if it can be drawn, and otherwise a long one of the data's."""
    if task.items_from_data:
        return max(task.items_from_data[:_SAMPLE_ROWS], key=lambda item: len(item.input))
    return task.item_of(seed, task.instance(Random(seed), length))


def name_items(task: Task[Any], inputs: Iterable[Any]) -> list[Item]:
    """Items for inputs that were not drawn here."""
    seen, items = Counter[str](), []
    for given in inputs:
        fields = getattr(given, "fields", None) if task.row_field_names else None
        start = getattr(given, "start", None) if task.own_column_names else None
        content = [given, fields] if fields else given
        items.append(
            task.item_of(id_by_content(task.name, content if start is None else [start, content], seen), given)
        )
    return items


def id_by_content(task: str, content: Any, seen: Counter[str]) -> str:
    """An id that follows what an item asks, so that adding or moving a row changes no other item.

    It ends in the number of earlier items that ask the same, which `seen` counts.
    """
    stem = f"{task}-{sha256(to_json(content).encode(errors='replace')).hexdigest()[:12]}"
    seen[stem] += 1
    return f"{stem}-{seen[stem] - 1}"


def each_once(items: Sequence[Item], file: str) -> list[Item]:
    """Without the rows that repeat an earlier one. Copies are no further evidence, and no fresh items either."""
    firsts = [item for item in items if item.id.endswith("-0")]
    if len(firsts) < len(items):
        note_once(f"{file}: its {len(items):,} rows count as {len(firsts):,}, since the others repeat an earlier row.")
    return firsts


def shuffled(items: Iterable[Item], seed: int) -> list[Item]:
    """In an order that has nothing to do with their file's, and that a new row hardly changes."""
    return sorted(items, key=lambda item: sha256(f"{seed}-{item.id}".encode()).digest())


def guessable(task: Task[Any], rows: Sequence[Item] = ()) -> float:
    """The chance that a chain which has gone wrong ends right all the same, where answers are few."""
    if task.balanced:
        return 1 / len(_reachable(task, _USUAL_LENGTH))
    truths = Counter(to_json(item.truth) for item in rows)
    return max(truths.values()) / len(rows) if len(truths) <= min(_FEW_ANSWERS, len(rows) / 4) and rows else 0.0


@lru_cache(maxsize=4096)
def _reachable(task: Task[Any], length: int) -> tuple[str, ...]:
    rng = Random(f"{task.name}-{length}-answers")
    return tuple(sorted({to_json(task.truth(task.instance(rng, length))) for _ in range(_SURVEY)}))
