"""A paper's claims with their verdicts, as a table."""

from collections.abc import Sequence

from cotscope.analysis.claims.verdicts import CEILING, SMALLEST_EFFECT, JudgedClaim
from cotscope.analysis.scores import ExperimentScores
from cotscope.report import notes
from cotscope.report.tables.papers import decimals, with_interval
from cotscope.report.tables.table import Entry, Table, entry

_RULES = (
    "An effect is a difference in accuracy, averaged over the tasks, with its 95% interval. A claim held if its effect "
    f"is significant after Holm's correction, and failed if the interval rules out an effect of {SMALLEST_EFFECT}, "
    "unless its row gives a reason for doubt. It "
    f"stays open if nothing that it compares is shown to beat guessing, or if all of those reach {CEILING}."
)


def claims_table(experiment: ExperimentScores, claims: Sequence[JudgedClaim], effects: str = "") -> Table:
    """`effects` says what the effects are, where the claims' own words do not."""
    caption = " ".join(filter(None, [_RULES, effects, notes.provenance(experiment, cells=[])]))
    columns = [("", name) for name in ("Model", "Claim", "Effect", "Verdict")]
    table = Table("claims", "The paper's claims", caption, columns, stub=2, grouped=True)
    digits = decimals(experiment.cells)
    for one in claims:
        effect = one.effect
        verdict = Entry(f"open: {one.why_open}") if one.why_open else Entry(one.verdict, bold=True)
        table.rows.append(
            [entry(one.model), entry(one.claim), entry(effect and with_interval(effect, digits)), verdict]
        )
        table.records.append(
            {"claim": one.claim, "model": one.model, "verdict": one.verdict}
            | {"effect": effect and effect.value, "low": effect and effect.low, "high": effect and effect.high}
            | {"why_open": one.why_open}
        )
    return table
