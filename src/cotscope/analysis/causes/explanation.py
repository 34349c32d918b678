"""The one place where evidence becomes causes. The answers, the page and diagnosis.json are all views of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cotscope.analysis.causes.controls import Diagnosis, controls_in, obstacle_of, shown_by_controls
from cotscope.analysis.causes.rules import CONTROLS, Cause
from cotscope.analysis.causes.views import ViewTest, shown_by_views, tests_of
from cotscope.analysis.probes import Probes
from cotscope.analysis.scores import ExperimentScores
from cotscope.core.statistics import items_needed


class Explanation(NamedTuple):
    """The causes, the best explanation first, and every test of a view, whether or not it showed one."""

    causes: list[Cause]
    view_tests: list[ViewTest]


def explain(controls: Sequence[Diagnosis], probes: Sequence[Probes]) -> Explanation:
    """Rank the causes that this evidence on one model and task shows.

    Replies that are cut off or unread come first, since they hide all else. The probes follow, since they see more
    than the controls. Of several sets of controls, that with most items leads. A cause is listed once.
    """
    usable = [one for one in probes if not one.ignores_prefill]
    tests = tests_of(usable)
    probed = [cause for one in usable for cause in shown_by_views(one, [t for t in tests if t.probes is one])]
    controlled = [cause for one in sorted(controls, key=lambda one: -one.base.n) for cause in shown_by_controls(one)]
    # A reply that runs on past the end of its input has shown all its steps, and so hides nothing.
    cut_short = [
        one for one in controlled if one.cause == "truncation" and one.controls and not one.controls.base.runs_on
    ]
    hiding = {"format", "truncation"} if cut_short else {"format"}
    causes: dict[str, Cause] = {}
    for cause in (*(cause for cause in controlled if cause.cause in hiding), *probed, *controlled):
        causes.setdefault(cause.cause, cause)
    # That one method found nothing to blame counts for nothing beside another that did.
    rest = causes.get("step_errors")
    if rest and rest.share == 1 and causes.keys() - {"step_errors", "self_conditioning"}:
        del causes["step_errors"]
    return Explanation(list(causes.values()), tests)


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


def link_controls(diagnoses: list[Diagnosis], recorded: bool) -> None:
    """Among the diagnoses of a whole study, point those that lack controls to another that has them."""

    def setting(one: Diagnosis) -> tuple[Any, ...]:
        return one.base.place, one.base.condition, one.base.facts.layout

    complete = [one for one in diagnoses if len(one.cells) == len(CONTROLS)]
    for one in (one for one in diagnoses if one.obstacle == "missing_controls"):
        one.recorded = recorded
        for other in complete:
            if (
                other.experiment != one.experiment
                and setting(other) == setting(one)
                and one.chunks in (None, other.chunks)
            ):
                one.elsewhere = other.experiment
