"""The cells of one model and task, pooled over lengths and experiments where layout and template agree."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256

import numpy as np

from cotscope.analysis.rules import CONTROLS
from cotscope.analysis.scores import NO_WAY_OF_WORKING, CellScores, ExperimentScores, Scores, joined_columns
from cotscope.protocols import COT
from cotscope.scores import Sharing

# Keeps the items of different lengths apart.
_STRIDE = 10**7


def pooled(scores: Scores, model: str, task: str) -> Iterator[ExperimentScores]:
    """An experiment for each set of controls, on the lengths that have all of it. cot with no controls stands alone."""
    by_setting = defaultdict(list)
    for cell in scores.distinct(scores.cells_of(model, task)):
        if cell.parsed.protocol.name in CONTROLS and cell.parsed.template not in NO_WAY_OF_WORKING:
            by_setting[scores.setting_of(cell)].append(cell)
    for cells in by_setting.values():
        # Controls on the same lengths are corrected together.
        by_lengths: dict[frozenset[str], dict[str, CellScores]] = defaultdict(dict)
        for some in _to_pool(cells):
            by_lengths[frozenset(cell.length for cell in some)][some[0].condition] = _merged(some)
        about = scores.experiment_of(cells[-1]).about
        for together in by_lengths.values():
            yield ExperimentScores("pooled", about, scores.about.models, list(together.values()))


def _to_pool(cells: list[CellScores]) -> Iterator[list[CellScores]]:
    """The single chains at all lengths; and for each N, each control at the lengths that have them all."""
    plain = [cell for cell in cells if cell.parsed.protocol is COT]
    if plain:
        yield plain
    for chunks in sorted({cell.parsed.chunks for cell in cells} - {1}):
        chunked = [cell for cell in cells if cell.parsed.chunks == chunks]
        controls = [plain, *([cell for cell in chunked if cell.parsed.protocol.name == name] for name in CONTROLS[1:])]
        lengths = set.intersection(*({cell.length for cell in control} for control in controls))
        if lengths:
            yield from ([cell for cell in control if cell.length in lengths] for control in controls)


def _merged(cells: list[CellScores]) -> CellScores:
    cells = sorted(cells, key=lambda cell: cell.length)
    replies, first = [cell.replies for cell in cells], cells[0]
    columns = joined_columns([cell.columns for cell in cells])
    columns["item_index"] = columns["item_index"] + np.repeat(np.arange(len(cells)) * _STRIDE, replies)
    facts, sharing = [cell.facts for cell in cells], [cell.facts.sharing for cell in cells]
    repeats = sum(one.repeats for one in sharing)
    sums = {
        name: sum(getattr(one, name) for one in facts)
        for name in ("cut_prompts", "chunks_that_show_start", "started_afresh", "unread", "reasoned")
    }
    more = {
        "length": f"{int(columns['length'].min())}-{int(columns['length'].max())}",
        "is_pooled": len(cells) > 1,
        "chance": float(np.average([one.chance for one in facts], weights=replies)),
        "requests": first.facts.requests and sha256(str([one.requests for one in facts]).encode()).hexdigest(),
        "sharing": Sharing(
            items_a_prompt=float(np.average([one.items_a_prompt for one in sharing], weights=replies)),
            error=sum(one.error * one.repeats for one in sharing) / max(1, repeats),
            repeats=repeats,
            wrong_repeats=sum(one.wrong_repeats for one in sharing),
        ),
    }
    return CellScores(first.facts.model_copy(update=sums | more), columns, first.counts_vary)
