"""Several answers in one table: each one's horizon, and the share of each kind among its failures."""

from cotscope.analysis.answers import Answer
from cotscope.replies import FAILURE_KINDS


def side_by_side(answers: list[Answer]) -> list[list[str]]:
    """A heading, and a row for each. Empty where there is nothing to set side by side."""
    kinds = [kind for kind in FAILURE_KINDS if any(one.failures and kind in one.failures.shares for one in answers)]
    if len(answers) < 2 or not kinds:
        return []
    one_task = len({answer.task for answer in answers}) == 1
    unit = f", in {answers[0].about_task.step_unit}s" if one_task else ""
    rows = [["model", f"horizon{unit}", "failed", *(kind.replace("_", " ") for kind in kinds)]]
    for answer in answers:
        shares = answer.failures.shares if answer.failures else {}
        failed = next((share.n for share in shares.values()), 0)
        name = answer.model if one_task else f"{answer.model} on {answer.task}"
        parts = [f"{shares[kind].value:.0%}" if kind in shares else "0%" if failed else "–" for kind in kinds]
        rows.append([name, _horizon(answer), f"{failed:,}", *parts])
    return rows


def _horizon(answer: Answer) -> str:
    horizon = answer.horizon
    if horizon is None:
        return "not known"
    if horizon.high is None:
        return f"over {horizon.length:,.0f}"
    return f"{horizon.length:,.0f} ({horizon.low:,.0f} to {horizon.high:,.0f})"
