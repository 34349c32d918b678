"""The gaps between an experiment's conditions. Each has one interval and one verdict, wherever it is shown.

They are Holm-corrected in two families: the gaps that causes rest on, and all the others.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

from cotscope.analysis.rules import CONVERSATION_PARTS, PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.analysis.sharing import allowing_for_sharing, shared_variance
from cotscope.protocols import COT, PROTOCOLS, VOTE, Condition
from cotscope.statistics import Gap, holm, mean_gap, opposite, widened

Pair = tuple[CellScores, CellScores]
"""A cell, and the one that it is set against."""

DELTA_SUI = ("ssq", "cot")


def gap_between(experiment: ExperimentScores, cell: CellScores, base: CellScores) -> Gap | None:
    """The cell's accuracy minus the base's. None where there is nothing to compare."""
    gaps = _all_gaps(experiment)
    if (base, cell) in gaps:
        return opposite(gaps[base, cell])
    return gaps.get((cell, base))


def average_gap(experiment: ExperimentScores, pairs: Sequence[Pair]) -> Gap | None:
    """The plain mean of these pairs' gaps. It is not corrected for other tests."""
    gaps = {(cell, base): gap for cell, base in pairs if (gap := cell.gap_over(base))}
    if not gaps:
        return None
    variance = sum(shared_variance(pair, _beside(experiment, pair[0])) for pair in gaps)
    return widened(mean_gap(list(gaps.values())), variance / len(gaps) ** 2)


def baselines_of(cell: CellScores, cells: list[CellScores]) -> list[CellScores]:
    """Which of the cells with the same items a cell is set against."""
    by_name = {other.condition: other for other in cells}
    condition = cell.parsed
    protocol, template = condition.protocol, condition.template
    plain = by_name.get("cot") or next((other for other in cells if other.parsed.protocol.plain), cells[0])
    found = [plain if protocol is COT else by_name.get(str(Condition(COT, template=template)), plain)]
    if protocol.control_for:
        found += [one for one in cells if one.parsed == condition._replace(protocol=PROTOCOLS[protocol.control_for])]
    if protocol.against_votes:
        found += [other for other in cells if other.parsed.protocol is VOTE and other.parsed.template == template]
    if template == "correct":
        found += [other for other in cells if other.parsed == condition._replace(template="neutral")]
    return [other for other in dict.fromkeys(found) if other is not cell]


def template_rankings(experiment: ExperimentScores) -> list[list[CellScores]]:
    """The cells that differ in their template alone, the best first."""
    families = defaultdict(list)
    for cell in experiment.cells:
        families[cell.place, cell.parsed._replace(template=None)].append(cell)
    return [
        sorted(cells, key=lambda cell: -cell.accuracy.value)
        for cells in families.values()
        if sum(bool(cell.parsed.template) for cell in cells) > 1
    ]


@lru_cache(maxsize=64)
def _all_gaps(experiment: ExperimentScores) -> dict[Pair, Gap]:
    gaps: dict[Pair, Gap] = {}
    for pairs in (_between_controls(experiment), _others(experiment)):
        family: dict[Pair, Gap] = {}
        for cell, base in pairs:
            is_known = any(pair in gaps or pair in family for pair in ((cell, base), (base, cell)))
            gap = None if is_known else cell.gap_over(base)
            if gap:
                family[cell, base] = allowing_for_sharing(gap, (cell, base), _beside(experiment, cell))
        gaps.update(zip(family, holm(list(family.values())), strict=True))
    return gaps


def _between_controls(experiment: ExperimentScores) -> Iterator[Pair]:
    for cell in experiment.cells:
        for upper, lower in (*PARTS.values(), DELTA_SUI, *CONVERSATION_PARTS.values()):
            if cell.parsed.protocol.name == upper:
                chunks = 1 if lower == "cot" else cell.parsed.chunks
                base = experiment.get(*cell.place, cell.parsed._replace(protocol=PROTOCOLS[lower], chunks=chunks))
                if base:
                    yield cell, base


def _others(experiment: ExperimentScores) -> Iterator[Pair]:
    # The best template or recorded label is picked after the fact, so every pair counts towards the correction.
    for cells in experiment.places():
        for cell in cells:
            yield from ((cell, base) for base in baselines_of(cell, cells))
        if experiment.models[cells[0].model].engine is None:
            yield from combinations(cells, 2)
    for cells in template_rankings(experiment):
        yield from combinations(cells, 2)


def _beside(experiment: ExperimentScores, cell: CellScores) -> list[CellScores]:
    return [other for other in experiment.cells if other.place == cell.place]
