"""Evidence from the probes: views of a trace that each change one thing. docs/method/probes.md lists the rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cotscope.analysis.causes.controls import Cause
from cotscope.analysis.probes import Comparison, Probes
from cotscope.analysis.rules import RULES
from cotscope.statistics import Gap, holm, opposite

# For `step_errors`: the fewest wrong replies, and the share of the error that must be shown to outlast every view.
_FEWEST_ERRORS, _OUTLASTS = 10, 0.25


class ViewTest(NamedTuple):
    """One test of a rule on one set of probes. `effect` is positive if it speaks for the cause."""

    probes: Probes
    cause: str
    comparisons: tuple[Comparison, ...]
    sign: int
    effect: Gap


def tests_of(settings: Sequence[Probes]) -> list[ViewTest]:
    """Every test that these probes allow."""
    changes, tests = tested_changes(settings), []
    for probes in settings:
        for cause, rule in RULES.items():
            for comparisons in rule.views:
                if all((probes, one) in changes for one in comparisons):
                    effect = _effect([changes[probes, one] for one in comparisons], rule.sign)
                    tests.append(ViewTest(probes, cause, comparisons, rule.sign, effect))
    return tests


def tested_changes(settings: Sequence[Probes]) -> dict[tuple[Probes, Comparison], Gap]:
    """The changes that the rules look at, in all probes of one model and task. They are corrected together."""
    comparisons = [one for rule in RULES.values() for test in rule.views for one in test]
    usable = [probes for probes in settings if not probes.ignores_prefill]
    changes = {(probes, one): change for probes in usable for one in comparisons if (change := probes.change(one))}
    return dict(zip(changes, holm(list(changes.values())), strict=True))


def shown_by_views(probes: Probes, tests: Sequence[ViewTest]) -> list[Cause]:
    """The causes that these probes' tests show, the largest first.

    Errors that follow from earlier ones come last, unless they are most of them and nothing explains the first.
    """
    shown = sorted((_cause(test) for test in tests if _is_shown(test)), key=lambda cause: -cause.share)
    largest: dict[str, Cause] = {}
    for cause in shown:
        largest.setdefault(cause.cause, cause)
    later = [largest.pop("self_conditioning")] if "self_conditioning" in largest else []
    first_errors = list(largest.values())
    rest = _step_errors(probes, tests, 1 - sum(cause.share for cause in first_errors))
    if first_errors or not later or later[0].share <= 0.5:
        return [*sorted([*first_errors, *rest], key=lambda cause: -cause.share), *later]
    return [*later, *rest]


def _effect(changes: list[Gap], sign: int) -> Gap:
    """The smallest of these changes' effects, with the largest of their p-values."""
    gaps = [gap if sign > 0 else opposite(gap) for gap in changes]
    smallest = min(gaps, key=lambda gap: gap.value)
    if len({gap.value > 0 for gap in gaps}) > 1:
        return replace(smallest, p=1.0, p_holm=1.0)
    return replace(smallest, p=max(gap.p for gap in gaps), p_holm=max(gap.p_holm for gap in gaps))


def _is_shown(test: ViewTest) -> bool:
    """The effect must keep its sign whether the replies that could not be scored were right or wrong."""
    changes = [test.probes.change(one, unscored) for one in test.comparisons for unscored in (0, 1)]
    robust = all(change and change.value * test.sign > 0 for change in changes)
    return test.effect.significant and test.effect.value > 0 and robust


def _cause(test: ViewTest) -> Cause:
    probes, first = test.probes, test.comparisons[0]
    wrong = probes.rate(first.view if test.sign > 0 else "full", "step")
    share = min(1.0, test.effect.value / wrong.value) if wrong and wrong.value else 1.0
    return Cause(
        test.cause,
        test.effect,
        f"{first.part} error",
        share,
        probes.method,
        probes.template,
        probes.layout,
        probes.length,
    )


def _step_errors(probes: Probes, tests: Sequence[ViewTest], share: float) -> list[Cause]:
    """Named where most errors are left, and outlast the views that could have explained them."""
    wrong = probes.rate("full", "step")
    if not wrong or share <= 0.5 or wrong.low <= 0:
        return []
    if probes.sampled and probes.of("full")["step_error"].sum() < _FEWEST_ERRORS:
        return []
    rates = {part: rate for part in ("read", "update") if (rate := probes.rate("full", part))}
    part = max(rates, key=lambda name: rates[name].value)
    views = [test.comparisons[0].view for test in tests if test.sign < 0 and test.comparisons[0].part == part]
    if not views and not (part == "read" and probes.layout == "numbered"):
        return []
    left = [probes.rate(view, part) for view in views]
    if not all(rate and rate.low > _OUTLASTS * rates[part].value for rate in left):
        return []
    return [
        Cause("step_errors", wrong, "step error", share, probes.method, probes.template, probes.layout, probes.length)
    ]
