"""The first paper's claims. Each function gives the evidence on one, or an open claim that says what is lacking."""

from collections.abc import Iterator

import numpy as np

from cotscope.analysis.claims.verdicts import Evidence, JudgedClaim, judged
from cotscope.analysis.gaps import average_gap
from cotscope.analysis.scores import ExperimentScores, paired
from cotscope.analysis.sui import MethodRow, comparisons
from cotscope.protocols import SSQ, Condition
from cotscope.protocols.memories.history import HISTORY
from cotscope.statistics import ALPHA, holm, mean_over_items, mean_share, trend, unpaired_gap

Case = Evidence | JudgedClaim


def claims(experiment: ExperimentScores) -> list[JudgedClaim]:
    cases: list[Case] = []
    further_tests: list[Case] = []
    ladders = list(experiment.ladders())
    for model in experiment.models:
        for chain, chunked in ladders:
            first, second = (_chunked_rows(table.rows, model, chain) for table in comparisons(experiment))
            falls, rises = _falls_with_length(experiment, model, chain), _rises_with_chunks(model, second)
            hiding = _gain_is_from_hiding(experiment, model, chain, chunked)
            own = [falls, *_chunks_gain(model, first, second), rises, hiding]
            for case in own:
                case.claim += f" ({chain.template or 'no'} template)" if len(ladders) > 1 else ""
            cases += own
            further_tests += [falls, rises, hiding]
    # The gains of chunks are those of Tables 1 and 2, and have been corrected there.
    untested = [case for case in further_tests if isinstance(case, Evidence)]
    for case, test in zip(untested, holm([case.test for case in untested]), strict=True):
        case.test = test
    return [judged(case) if isinstance(case, Evidence) else case for case in cases]


def _chunked_rows(rows: list[MethodRow], model: str, chain: Condition) -> list[MethodRow]:
    """This model's rows of `ssq-N` in the chain's template, that can be compared with it at every place."""
    return [
        row
        for row in rows
        if row.model == model
        and (row.condition.protocol, row.condition.template) == (SSQ, chain.template)
        and row.condition.chunks > 1
        and row.average_gap
    ]


def _falls_with_length(experiment: ExperimentScores, model: str, chain: Condition) -> Case:
    claim, shortest, longest = "One chain is right less often on longer lists", [], []
    for task in experiment.tasks:
        cells = [cell for length in experiment.lengths(task) if (cell := experiment.get(model, task, length, chain))]
        if len(cells) > 1:
            shortest.append(cells[0])
            longest.append(cells[-1])
    if not shortest:
        return JudgedClaim(claim, model, "open", why_open="needs one chain at two lengths")
    ends = {(short.length, long.length) for short, long in zip(shortest, longest, strict=True)}
    if len(ends) == 1:
        claim = "One chain is right less often at length {1} than at {0}".format(*ends.pop())
    fall = unpaired_gap(*(mean_share([cell.accuracy for cell in cells]) for cells in (shortest, longest)))
    return Evidence(claim, shortest, longest, fall, fall)


def _chunks_gain(model: str, first: list[MethodRow], second: list[MethodRow]) -> Iterator[Case]:
    """The fewest chunks, as in Table 1; and the most, as in Table 2."""
    if not first:
        yield JudgedClaim("Chunks beat one chain", model, "open", why_open="needs both one chain and chunks")
        return
    most = [row for row in second[-1:] if row.condition != first[0].condition]
    for row in (first[0], *most):
        if row.average_gap:
            better, worse = zip(*row.pairs, strict=True)
            claim = f"{row.condition.chunks} chunks beat one chain"
            yield Evidence(claim, better, worse, row.average_gap, row.average_gap)


def _rises_with_chunks(model: str, rows: list[MethodRow]) -> Case:
    claim = "Accuracy rises with the number of chunks"
    if len(rows) < 2:
        return JudgedClaim(claim, model, "open", why_open="needs two numbers of chunks")
    by_place = [paired([row.cells[place] for row in rows]) for place in rows[0].cells]
    slope = trend([np.concatenate(rights) for rights in zip(*by_place, strict=True)])
    return Evidence(claim, list(rows[-1].cells.values()), list(rows[0].cells.values()), slope, slope)


def _gain_is_from_hiding(experiment: ExperimentScores, model: str, chain: Condition, chunked: list[Condition]) -> Case:
    """Whether `ssq-N` gains more over `history-N`, which keeps the old states, than half of its gain over one chain."""
    claim = "The gain comes mostly from hiding old states"
    for condition in reversed([one for one in chunked if one.chunks > 1]):
        triples = [
            (cell, history, single)
            for cell in experiment.cells
            if (cell.model, cell.parsed) == (model, condition)
            and (history := experiment.get(*cell.place, condition._replace(protocol=HISTORY)))
            and (single := experiment.get(*cell.place, chain))
        ]
        effect = average_gap(experiment, [(cell, history) for cell, history, _ in triples])
        if effect:
            break
    else:
        return JudgedClaim(claim, model, "open", why_open="needs the control that leaves old states in view")
    hidden, kept, chains = zip(*triples, strict=True)
    if any((cell.mean("steps_in_reasoning") or 0) > 0.5 for cell in kept):
        return JudgedClaim(claim, model, "open", effect, "its steps are in its reasoning, which no history keeps")
    gain = average_gap(experiment, list(zip(hidden, chains, strict=True)))
    if not (gain and gain.value > 0 and gain.p < ALPHA):
        return JudgedClaim(claim, model, "open", effect, "no gain is shown at the lengths where its control ran")
    ssq, with_history, one_chain = np.hstack([paired(triple) for triple in triples]).astype(float)
    beyond_half = mean_over_items((ssq - with_history) - (ssq - one_chain) / 2, unit=1)
    return Evidence(claim, hidden, kept, effect, beyond_half, smallest=0, also_compared=chains)
