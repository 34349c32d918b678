"""The second paper's claims."""

from cotscope.analysis.claims.verdicts import Evidence, JudgedClaim, judged
from cotscope.analysis.scores import ExperimentScores
from cotscope.analysis.scot import FINDINGS, averages, is_measurable


def claims(experiment: ExperimentScores) -> list[JudgedClaim]:
    measured = {(one.model, one.condition, one.against): one for one in averages(experiment)}
    found = []
    for model in experiment.models:
        for (condition, against), claim in FINDINGS.items():
            if average := measured.get((model, condition, against)):
                better, worse = zip(*average.pairs, strict=True)
                found.append(judged(Evidence(claim, better, worse, average.gap, average.gap)))
            elif any(
                cell.model == model and not is_measurable(cell)
                for cell in experiment.cells
                if cell.condition == against
            ):
                found.append(
                    JudgedClaim(claim, model, "open", why_open="not measurable, since it reasons out of sight")
                )
            else:
                found.append(JudgedClaim(claim, model, "open", why_open=f"needs {condition} and {against}"))
    return found
