"""The second paper's claims."""

from cotscope.analysis.claims.verdicts import Claim, Evidence, judged
from cotscope.analysis.scores import ExperimentScores
from cotscope.analysis.scot import FINDINGS, averages


def claims(experiment: ExperimentScores) -> list[Claim]:
    measured = {(one.model, one.condition, one.against): one for one in averages(experiment)}
    found = []
    for model in experiment.models:
        for (condition, against), claim in FINDINGS.items():
            if average := measured.get((model, condition, against)):
                better, worse = zip(*average.pairs, strict=True)
                found.append(judged(Evidence(claim, better, worse, average.gap, average.gap)))
            else:
                found.append(Claim(claim, model, "open", why_open=f"needs {condition} and {against}"))
    return found
