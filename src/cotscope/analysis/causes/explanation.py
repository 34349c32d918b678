"""The one place where evidence becomes causes. The answers, the page and diagnosis.json are all views of it."""

from collections.abc import Sequence
from typing import NamedTuple

from cotscope.analysis.causes.controls import Cause, Diagnosis, controls_in, mostly, obstacle_of, shown_by_controls
from cotscope.analysis.causes.conversations import shown_in_conversations
from cotscope.analysis.causes.views import ViewTest, shown_by_views, tests_of
from cotscope.analysis.probes import Probes
from cotscope.analysis.rules import CONTROLS, PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores, middle
from cotscope.statistics import items_needed

# These hide all that the steps would show, and these explain no chain's first error.
_FIRST, _LAST = ("truncation", "format"), ("self_conditioning", "ignores_state")
_ENOUGH_FAILURES = 10


class Explanation(NamedTuple):
    """The causes, the best explanation first, and every test of a view, whether or not it showed one."""

    causes: list[Cause]
    view_tests: list[ViewTest]
    unexplained_gain: Diagnosis | None
    """Controls in which chunks beat a single chain, where no control shows what the gain is due to."""


def explain(
    controls: Sequence[Diagnosis],
    probes: Sequence[Probes],
    baseline: tuple[ExperimentScores, CellScores] | None = None,
    searched: Sequence[Cause] = (),
) -> Explanation:
    """Rank the causes that this evidence on one model and task shows, by the share of the failures that each explains.

    A cause is listed once: from the probes if they show it, and otherwise from the first controls that do.
    `searched` are those that a search has shown.
    With a `baseline`, only what can be a cause of its failures is listed.
    """
    usable = [one for one in probes if not one.ignores_prefill]
    tests = tests_of(usable)
    probed = [cause for one in usable for cause in shown_by_views(one, [t for t in tests if t.probes is one])]
    controlled = [cause for one in controls for cause in shown_by_controls(one)]
    causes: dict[str, Cause] = {}
    for cause in (*probed, *controlled, *searched):
        if not (_is_outgrown(cause, controls) or (baseline and _is_ruled_out(cause, baseline[1]))):
            causes.setdefault(cause.cause, cause)
    if baseline and baseline[1].parsed.protocol.policy:
        causes = {cause.cause: cause for cause in shown_in_conversations(*baseline)}
    gains = [one for one in controls if (gap := one.gaps.get("delta_sui")) and gap.significant and gap.value > 0]
    is_split = any(cause.cause in PARTS for cause in controlled)
    gain = gains[0] if gains and not is_split else None
    # That one method found nothing to blame counts for nothing beside another that did.
    rest = causes.get("step_errors")
    if rest and rest.share == 1 and (gain or causes.keys() - {"step_errors", *_LAST}):
        del causes["step_errors"]

    # The probes put errors that follow from errors first only where those are most of them, and no other is explained.
    last = ("step_errors", "ignores_state") if probed and probed[0].cause == "self_conditioning" else _LAST

    def rank(cause: Cause) -> tuple[bool, bool, float]:
        return cause.cause not in _FIRST, cause.cause in last, -cause.share

    return Explanation(sorted(causes.values(), key=rank), tests, gain)


def _is_outgrown(cause: Cause, controls: Sequence[Diagnosis]) -> bool:
    """Short chains seldom err, so a few stray replies can be most of their failures. The longest chains decide."""
    if cause.cause not in _FIRST:
        return False
    judges = [
        one.base
        for one in controls
        if one.base.parsed.template == cause.template
        and not one.base.facts.is_pooled
        and one.base.failures.total() >= _ENOUGH_FAILURES
    ]
    if not judges:
        return False
    longest = max(judges, key=lambda cell: middle(cell.length))
    is_longer = middle(longest.length) > middle(cause.length)
    return is_longer and _is_ruled_out(cause, longest)


def _is_ruled_out(cause: Cause, baseline: CellScores) -> bool:
    """A baseline may already have the remedy for what makes a single chain fail."""
    name, kinds = baseline.parsed.protocol.name, baseline.failures
    if not kinds:
        return True
    if cause.cause in _FIRST:
        return not mostly(kinds["cut_off" if cause.cause == "truncation" else "format"], kinds.total())
    if cause.controls and cause.cause in PARTS and name in CONTROLS:
        return CONTROLS.index(PARTS[cause.cause][0]) <= CONTROLS.index(name)
    return False


def diagnose(experiment: ExperimentScores) -> list[Diagnosis]:
    """Each of an experiment's sets of controls, explained by itself."""
    diagnoses = controls_in(experiment)
    tests = sum(len(one.gaps) for one in diagnoses)
    for one in diagnoses:
        one.causes = explain([one], []).causes
        one.obstacle = None if one.causes else obstacle_of(one)
        if one.obstacle and one.gaps:
            differing = max((gap.gained + gap.lost + 1) / (gap.n + 2) for gap in one.gaps.values())
            one.items_needed = items_needed(differing, tests)
    return diagnoses
