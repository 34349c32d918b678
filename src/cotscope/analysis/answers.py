"""One answer for each model and task: how far it gets, why it fails, and what fixes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cotscope.analysis import advice
from cotscope.analysis.accuracies import Accuracy, accuracies_of
from cotscope.analysis.causes.controls import PARTS, Diagnosis, diagnose
from cotscope.analysis.causes.pooling import pooled
from cotscope.analysis.causes.views import Cause, causes_from, on_old_states
from cotscope.analysis.fixes import Fix, fix_of
from cotscope.analysis.horizons import Chains, Horizon, chains_of, from_weights
from cotscope.analysis.probes import Probes, probes_in
from cotscope.analysis.scores import ExperimentScores, Scores


@dataclass
class Answer:
    model: str
    task: str
    horizon: Horizon | None = None
    causes: list[Cause] = field(default_factory=list)
    fix: Fix | None = None
    cleared: str | None = None
    """What the probes say of old states, where they are no cause."""
    shortfall: list[str] = field(default_factory=list)
    """Why a search gave no fix."""
    notes: list[str] = field(default_factory=list)
    accuracies: list[Accuracy] = field(default_factory=list)
    """Of single chains at the longest length; or, for recorded replies, of each label."""
    comparison: str | None = None
    """Of those labels."""
    experiments: list[str] = field(default_factory=list)
    exhausted: bool = False
    """Whether a search's budget ran out."""
    faultless: bool = False
    """Whether single chains are shown to reach the target at the longest length, so that there is nothing to explain.
    """
    probes: list[Probes] = field(default_factory=list)
    probeable: bool = True
    chains_searched: bool = False
    """Whether the horizon was searched for."""
    searched: bool = False
    """Whether a fix was searched for."""
    chains: Chains | None = None
    """Those that the horizon is fitted to."""


def answers_of(scores: Scores) -> list[Answer]:
    settings, about = probes_in(scores.probes, by_length=False), scores.about
    places = [(cell.model, cell.task) for cell in about.cells] + [(one.model, one.task) for one in about.searches]
    places += [(one.model, one.task) for one in settings]
    answers = []
    for model, task in sorted(dict.fromkeys(places), key=lambda place: list(about.models).index(place[0])):
        answer, probed = Answer(model, task), [one for one in settings if (one.model, one.task) == (model, task)]
        for chains in chains_of(scores, model, task):
            if horizon := chains.horizon():
                answer.horizon, answer.chains = horizon, chains
                break
        inside = (from_weights(one) for one in probed if not one.sampled)
        answer.horizon = answer.horizon or next(filter(None, inside), None)
        causes, answer.notes = causes_from(probed)
        answer.causes = _joined(causes, [one for pool in pooled(scores, model, task) for one in diagnose(pool)])
        if "interference" not in (cause.cause for cause in answer.causes):
            answer.cleared = on_old_states(probed)
        answer.accuracies, answer.comparison = accuracies_of(scores, model, task)
        answer.experiments = [one.name for one in scores.experiments if _has(scores, one, model, task)]
        answer.fix, answer.shortfall, notes = fix_of(scores, model, task)
        answer.notes += notes + [
            note for one in about.experiments.values() if task in one.tasks for note in one.tasks[task].lacks
        ]
        if missed := sum(cell.truth_in_prose for cell in about.cells if (cell.model, cell.task) == (model, task)):
            answer.notes.append(
                f"In {missed:,} of its replies no result could be read, though the last sentence ends on the right "
                "answer. Those count as failures, so the answer format costs that much."
            )
        answer.notes = list(dict.fromkeys(answer.notes))
        fix = answer.fix
        answer.faultless = bool(
            fix and fix.meets_target and fix.chunk_size >= fix.length and fix.votes == 1 and not answer.causes
        )
        answer.probes = probed
        answer.probeable = all(one.tasks[task].probeable for one in about.experiments.values() if task in one.tasks)
        searches = [one for one in about.searches if (one.model, one.task) == (model, task)]
        answer.searched, answer.exhausted = any(one.fix for one in searches), any(one.exhausted for one in searches)
        answer.chains_searched = any(one.chains for one in searches)
        answers.append(answer)
    return answers


def _has(scores: Scores, experiment: ExperimentScores, model: str, task: str) -> bool:
    searches = [one for one in scores.about.searches if one.experiment == experiment.name]
    parts: list[Any] = [*experiment.cells, *experiment.probes, *searches]
    return any((one.model, one.task) == (model, task) for one in parts)


def _from_controls(diagnoses: Sequence[Diagnosis]) -> list[Cause]:
    """Of diagnoses at several N or in several templates, that which rests on most items leads."""
    causes = []
    for one in sorted(diagnoses, key=lambda one: -one.base.n):
        for name, share in one.shares.items():
            size, base = advice.size_of(one, name), one.base
            measure = "accuracy" if name in PARTS else "failure rate"
            setting = "controls", base.parsed.template, base.facts.layout
            words = advice.finding_of(one, name), advice.remedy_for(one, name)
            causes.append(Cause(name, size.value, size.low, size.high, measure, share, size.n, *setting, *words))
    return causes


def _joined(probed: list[Cause], diagnoses: Sequence[Diagnosis]) -> list[Cause]:
    """Replies that are cut off or unread come first, since they hide all else. Then the probes, which see more.

    A reply that runs on past the end of its input has shown all its steps, and so hides nothing.
    """
    controlled = _from_controls(diagnoses)
    hiding = {one.cause for one in diagnoses if one.cause == "format" or not advice.runs_on(one.base)}
    first = [cause for cause in controlled if cause.cause in hiding & {"truncation", "format"}]
    causes: dict[str, Cause] = {}
    for cause in (*first, *probed, *controlled):
        causes.setdefault(cause.cause, cause)
    # That one method found nothing to blame counts for nothing beside another that did.
    if (
        len(causes) > 1
        and (rest := causes.get("step_errors"))
        and rest.share == 1
        and causes.keys() - {"step_errors", "self_conditioning"}
    ):
        del causes["step_errors"]
    return list(causes.values())
