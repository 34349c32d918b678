"""The cells of one model and task, pooled over lengths and experiments where layout and template agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from hashlib import sha256

import numpy as np

from cotscope.analysis.causes.controls import LADDER
from cotscope.analysis.scores import CellScores, ExperimentScores, Scores
from cotscope.core.scores import Sharing
from cotscope.protocols import PROTOCOLS

# Keeps the items of different lengths apart.
_STRIDE = 10**7


def pooled(scores: Scores, model: str, task: str) -> Iterator[ExperimentScores]:
    """An experiment for each set of controls, on the lengths that have all of it. cot with no controls stands alone."""
    found: dict[tuple[str | None, str, str], dict[tuple[str, str], CellScores]] = defaultdict(dict)
    about = {}
    for experiment in scores.experiments:
        for cell in experiment.cells:
            if (
                cell.place[:2] == (model, task)
                and cell.parsed.protocol.name in LADDER
                and cell.parsed.template not in ("incorrect", "neutral")
            ):
                key = cell.parsed.template, cell.facts.layout, experiment.name * experiment.about.stands_apart
                if cell.n > getattr(found[key].get((cell.condition, cell.length)), "n", 0):
                    found[key][cell.condition, cell.length], about[key] = cell, experiment.about
    for key, cells in found.items():
        plain = [cell for cell in cells.values() if cell.parsed.protocol.name == "cot"]
        ladders = [[plain]] if plain else []
        for chunks in sorted({cell.parsed.chunks for cell in cells.values()} - {1}):
            rungs = [
                plain,
                *(
                    [cell for cell in cells.values() if cell.parsed[:2] == (PROTOCOLS[name], chunks)]
                    for name in LADDER[1:]
                ),
            ]
            if lengths := set.intersection(*({cell.length for cell in rung} for rung in rungs)):
                ladders.append([[cell for cell in rung if cell.length in lengths] for rung in rungs])
        if merged := [[_merged(rung) for rung in ladder] for ladder in ladders]:
            # Ladders on the same lengths are corrected together.
            by_lengths: dict[str, dict[str, CellScores]] = defaultdict(dict)
            for cell in (cell for ladder in merged for cell in ladder):
                by_lengths[cell.facts.length][cell.condition] = cell
            for together in by_lengths.values():
                yield ExperimentScores("pooled", about[key], scores.about.models, list(together.values()))


def _merged(cells: list[CellScores]) -> CellScores:
    cells = sorted(cells, key=lambda cell: cell.length)
    replies, first = [cell.replies for cell in cells], cells[0]
    columns = {name: np.concatenate([cell.columns[name] for cell in cells]) for name in first.columns}
    columns["item_index"] = columns["item_index"] + np.repeat(np.arange(len(cells)) * _STRIDE, replies)
    facts, sharing = [cell.facts for cell in cells], [cell.facts.sharing for cell in cells]
    repeats = sum(one.repeats for one in sharing)
    sums = {name: sum(getattr(one, name) for one in facts) for name in ("cut_prompts", "ran_on")}
    more = {
        "length": " ".join(cell.length for cell in cells),
        "chance": float(np.average([one.chance for one in facts], weights=replies)),
        "requests": first.facts.requests and sha256(str([one.requests for one in facts]).encode()).hexdigest(),
        "sharing": Sharing(
            items_a_prompt=float(np.average([one.items_a_prompt for one in sharing], weights=replies)),
            error=sum(one.error * one.repeats for one in sharing) / max(1, repeats),
            repeats=repeats,
            wrong_repeats=sum(one.wrong_repeats for one in sharing),
        ),
    }
    label = f"{int(columns['length'].min())}-{int(columns['length'].max())}"
    counts = (sum((getattr(cell, name) for cell in cells), Counter[str]()) for name in ("outcomes", "error_kinds"))
    right = np.concatenate([cell.right for cell in cells])
    return CellScores(
        first.model,
        first.task,
        label,
        first.condition,
        first.facts.model_copy(update=sums | more),
        right,
        next(counts),
        next(counts),
        columns,
        first.counts_vary,
    )
