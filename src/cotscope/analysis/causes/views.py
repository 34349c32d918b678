"""Why steps go wrong, by the probes. docs/probes.md lists the rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from cotscope.analysis.advice import about, points
from cotscope.analysis.probes import Comparison, Probes
from cotscope.core.statistics import Gap, Share, holm, opposite

# More replies than this that start afresh mean that the server does not continue a prefill.
_MOST_RESTARTED = 0.5
# For `step_errors`: the fewest wrong replies, and the share of the error that must be shown to outlast every view.
_FEWEST_ERRORS, _OUTLASTS = 10, 0.25
WAYS = {
    "prefill": "by continuing a faultless trace",
    "turn": "by asking for the next line of a trace in the user's turn",
    "weights": "from the weights, on a faultless trace",
}


class Mechanism(NamedTuple):
    """It is shown if, in every comparison, the view lowers the error; or with `sign` 1, raises it."""

    cause: str
    comparisons: tuple[Comparison, ...]
    sign: int = -1


MECHANISMS = (
    Mechanism("lost_place", (Comparison("numbered", "full", "read"),)),
    Mechanism("interference", (Comparison("blank", "full", "update"),)),
    Mechanism(
        "interference",
        (Comparison("mask-states", "full", "update"), Comparison("mask-states", "mask-placebo", "update")),
    ),
    Mechanism("context_length", (Comparison("recent", "blank", "update"), Comparison("recent", "full", "update"))),
    Mechanism("self_conditioning", (Comparison("errors", "full", "update"),), sign=1),
)
_FINDINGS = {
    "lost_place": (
        "It loses its place in the list: with the elements numbered, its chance of misreading one falls by {size}. "
        "That is {share} of its wrong steps."
    ),
    "interference": (
        "Old states interfere: with them hidden, its updates go wrong {size} less often. That is {share} of its "
        "wrong steps."
    ),
    "context_length": (
        "A long history harms, whatever it holds: with the older lines dropped, its updates go wrong {size} less "
        "often. That is {share} of its wrong steps."
    ),
    "self_conditioning": (
        "It errs more once it has seen errors: after a history with wrong steps, its updates go wrong {size} more "
        "often. That is {share} of its wrong steps after such a history. It explains later errors, never the first."
    ),
    "step_errors": (
        "It gets {size} of single steps wrong, and {share} of those remain whatever it is shown of earlier steps."
    ),
}
_VIEWS = {
    "numbered": "Numbering the elements",
    "blank": "Blanking out old states",
    "mask-states": "Hiding old states from attention",
    "recent": "Dropping older lines",
}
REMEDIES = {
    "lost_place": "Number the elements (layout: numbered), or send fewer in a call.",
    "interference": "Solve in chunks, and pass on nothing but the state.",
    "context_length": "Keep the context short: solve in chunks, and pass on nothing but the state.",
    "self_conditioning": "Solve in chunks, so that a slip does not stay in view.",
    "step_errors": "Try another step template, votes among samples, or a stronger model.",
}


@dataclass(frozen=True)
class Cause:
    """`effect` is in the unit of `measure`, and `share` is the part of the failures that the cause accounts for."""

    cause: str
    effect: float
    low: float
    high: float
    measure: str
    share: float
    items: int
    method: str
    template: str | None
    layout: str
    finding: str
    advice: str


class _Test(NamedTuple):
    probes: Probes
    mechanism: Mechanism
    effect: Gap
    """Positive if it speaks for the mechanism."""


def causes_from(settings: list[Probes]) -> tuple[list[Cause], list[str]]:
    """For one model and task: the causes, the best explanation first, and what else a reader should know.

    All its tests are corrected together. The first setting that names a cause leads; the others add theirs.
    """
    usable = [probes for probes in settings if not _ignores_prefill(probes)]
    tests = [test for probes in usable for mechanism in MECHANISMS if (test := _tested(probes, mechanism))]
    tests = [test._replace(effect=gap) for test, gap in zip(tests, holm([test.effect for test in tests]), strict=True)]
    causes: dict[str, Cause] = {}
    for probes in usable:
        for cause in _ranked(probes, [test for test in tests if test.probes is probes]):
            causes.setdefault(cause.cause, cause)
    notes = [note for probes in settings for note in _notes(probes, [test for test in tests if test.probes is probes])]
    if usable and all(probes.layout == "numbered" for probes in usable):
        notes.append("An input that is numbered already cannot show a lost place; set layout: flat to test for that.")
    return list(causes.values()), list(dict.fromkeys(notes))


def on_old_states(settings: list[Probes]) -> str | None:
    """For a model and task in which interference is not named."""
    usable = [probes for probes in settings if not _ignores_prefill(probes)]
    views = [Comparison(view, "full", "update") for view in ("mask-states", "blank")]
    if not (changes := [change for view in views for probes in usable if (change := probes.change(view))]):
        return None
    return f"Hiding its old states is not shown to help: wrong updates of the state change by {points(changes[0])}."


def _ignores_prefill(probes: Probes) -> bool:
    return probes.method == "prefill" and (probes.of("full")["status"] == "restarted").mean() > _MOST_RESTARTED


def _tested(probes: Probes, mechanism: Mechanism) -> _Test | None:
    """The smallest of its effects, with the largest of their p-values."""
    gaps = [
        gap if mechanism.sign > 0 else opposite(gap) for one in mechanism.comparisons if (gap := probes.change(one))
    ]
    if len(gaps) < len(mechanism.comparisons):
        return None
    p = max(gap.p for gap in gaps) if len({gap.value > 0 for gap in gaps}) == 1 else 1.0
    return _Test(probes, mechanism, replace(min(gaps, key=lambda gap: gap.value), p=p))


def _is_shown(test: _Test) -> bool:
    """The effect must keep its sign whether the replies that could not be scored were right or wrong."""
    changes = [test.probes.change(one, unscored) for one in test.mechanism.comparisons for unscored in (0, 1)]
    robust = all(change and change.value * test.mechanism.sign > 0 for change in changes)
    return test.effect.significant and test.effect.value > 0 and robust


def _ranked(probes: Probes, tests: list[_Test]) -> list[Cause]:
    shown = sorted((_cause(test) for test in tests if _is_shown(test)), key=lambda cause: -cause.share)
    shown = list({cause.cause: cause for cause in reversed(shown)}.values())[::-1]
    first_errors = [cause for cause in shown if cause.cause != "self_conditioning"]
    later = [cause for cause in shown if cause.cause == "self_conditioning"]
    rest = _step_errors(probes, tests, 1 - sum(cause.share for cause in first_errors))
    if first_errors or not later or later[0].share <= 0.5:
        return [*sorted([*first_errors, *rest], key=lambda cause: -cause.share), *later]
    return [*later, *rest]


def _cause(test: _Test) -> Cause:
    probes, (name, comparisons, sign), effect = test
    wrong = probes.rate(comparisons[0].view if sign > 0 else "full", "step")
    share = min(1.0, effect.value / wrong.value) if wrong and wrong.value else 1.0
    size = f"{100 * effect.value:.1f} points (95% interval {100 * effect.low:.1f} to {100 * effect.high:.1f})"
    return _worded(probes, name, effect, f"{comparisons[0].part} error", share, size)


def _step_errors(probes: Probes, tests: list[_Test], share: float) -> list[Cause]:
    """Named where most errors are left, and outlast the views that could have explained them."""
    wrong = probes.rate("full", "step")
    if not wrong or share <= 0.5 or wrong.low <= 0:
        return []
    if probes.sampled and probes.of("full")["step_error"].sum() < _FEWEST_ERRORS:
        return []
    rates = {part: rate for part in ("read", "update") if (rate := probes.rate("full", part))}
    part = max(rates, key=lambda name: rates[name].value)
    tried = [test.mechanism.comparisons[0] for test in tests if test.mechanism.sign < 0]
    views = [comparison.view for comparison in tried if comparison.part == part]
    if not views and not (part == "read" and probes.layout == "numbered"):
        return []
    if not all((left := probes.rate(view, part)) and left.low > _OUTLASTS * rates[part].value for view in views):
        return []
    size = f"{wrong.value:.1%} (95% interval {wrong.low:.1%} to {wrong.high:.1%})"
    return [_worded(probes, "step_errors", wrong, "step error", share, size)]


def _worded(probes: Probes, name: str, effect: Gap | Share, measure: str, share: float, size: str) -> Cause:
    finding = _FINDINGS[name].format(size=size, share=about(share))
    setting = probes.method, probes.template, probes.layout
    return Cause(
        name, effect.value, effect.low, effect.high, measure, share, effect.n, *setting, finding, REMEDIES[name]
    )


def _notes(probes: Probes, tests: list[_Test]) -> Iterator[str]:
    yield f"Steps were probed {WAYS[probes.method]}."
    if _ignores_prefill(probes):
        yield (
            "Most replies start the trace afresh, so the server seems to ignore the prefill, and no cause is named "
            "from them. Set prefill: false."
        )
        return
    if probes.rows["reasoned"].mean() > 0.5:
        yield "The model reasons out of sight, and may have redone the work there instead of going on from the trace."
    for test in tests:
        if test.effect.significant and test.effect.high < 0 and test.mechanism.sign < 0:
            view, _, part = test.mechanism.comparisons[0]
            yield (
                f"{_VIEWS[view]} (the view {view}) does harm: it raises the chance of a wrong {part} by "
                f"{-100 * test.effect.value:.1f} points. That is no cause."
            )
    if (growth := probes.growth("step")) and growth.significant and growth.value > 0:
        yield (
            f"Steps in the second half of a trace go wrong {100 * growth.value:.1f} points more often than those in "
            "the first."
        )
    if (apart := max(map(probes.apart, probes.views))) > 0.1:
        yield f"In one view, {apart:.0%} of steps were in other words or could not be scored, and are left out."
