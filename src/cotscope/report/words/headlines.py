"""What a study or one of its experiments has found, in a sentence."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from cotscope.analysis.answers import Answer
from cotscope.analysis.layouts import Numbering
from cotscope.analysis.scores import ExperimentScores
from cotscope.report.words.causes import WORDS
from cotscope.report.words.conditions import condition_in_words
from cotscope.report.words.figures import listed


def on_numbering(numberings: list[Numbering], answers: list[Answer]) -> str | None:
    """The largest gain from numbering that is shown. A cause is named only where probes have shown it."""
    shown = [one for one in numberings if one.answers().gain.significant and one.answers().gain.value > 0]
    if not shown:
        return None
    best = max(shown, key=lambda one: one.answers().gain.value)
    tasks = [
        task
        for task in dict.fromkeys(pair.flat.task for pair in best.pairs)
        for answer in answers
        if (answer.model, answer.task) == (best.model, task) and "lost_place" in {one.cause for one in answer.causes}
    ]
    where = f"On the {'tasks' if len(tasks) > 1 else 'task'} {listed(tasks)}" if tasks else ""
    why = f"{where}, {best.model} fails long lists because it loses its place. " if tasks else ""
    # An answer can be right by luck, and so many steps cannot. The figure beside this shows the same lists.
    longest = best.at(best.lengths[-1])
    steps = longest.faultless_for(longest.shortest_input)
    if steps and steps.gain.significant and steps.gain.value > 0:
        return (
            f"{why}With the elements numbered, {'it' if why else best.model} gets {longest.shortest_input} steps in a "
            f"row right in {steps.numbered.value:.0%} of attempts, against {steps.flat.value:.0%} without."
        )
    flat, numbered, _ = best.answers()
    return (
        f"{why}Numbering the elements takes {'it' if why else best.model} from {flat.value:.0%} right to "
        f"{numbered.value:.0%}, where guessing gets {fmean(pair.numbered.facts.chance for pair in best.pairs):.0%}."
    )


def verdicts_in_words(claims: list[dict[str, Any]]) -> list[tuple[str, list[str]]]:
    """Each verdict with its claims. A claim names the models with that verdict, unless all have it."""
    by_claim: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for one in claims:
        if one["effect"] is not None:
            by_claim[one["claim"]].append(one)
    everyone = {one["model"] for judged in by_claim.values() for one in judged}
    by_verdict: dict[str, list[str]] = {"held": [], "failed": [], "open": []}
    for claim, judged in by_claim.items():
        for verdict, said in by_verdict.items():
            if models := [one["model"] for one in judged if one["verdict"] == verdict]:
                said.append(claim if len(models) == len(everyone) else f"{claim} (on {listed(models)})")
    if by_claim:
        by_verdict["untested"] = list(dict.fromkeys(one["claim"] for one in claims if one["claim"] not in by_claim))
    return [(verdict.capitalize(), said) for verdict, said in by_verdict.items() if said]


def finding_in(experiment: ExperimentScores, answers: list[Answer]) -> str:
    """What one experiment adds to the answers, or else the range of its accuracies."""
    own = [answer for answer in answers if experiment.name in answer.experiments]
    ways = [(one.task, way) for one in own if (way := one.fix_or_best) and way.experiment == experiment.name]
    if ways and not experiment.cells:
        task, way = max(ways, key=lambda pair: (pair[1].confirmed, pair[1].accuracy))
        verdict = f"A fix is confirmed on {task}," if way.confirmed else f"No fix is confirmed on {task}; the best is"
        return f"{verdict} at {way.accuracy:.0%} right"
    settings = {(probes.model, probes.task, probes.template, probes.layout) for probes in experiment.probes}
    causes = [
        WORDS[cause.cause].brief
        for answer in own
        for cause in answer.causes
        if not cause.controls and (answer.model, answer.task, cause.template, cause.layout) in settings
    ]
    if causes:
        return f"Cause: {listed(list(dict.fromkeys(causes)))}"
    if not experiment.cells:
        return (
            "How often single steps go wrong"
            if experiment.probes
            else "How far it gets"
            if any(one.horizon for one in own)
            else "No result"
        )
    # Conditions can be set side by side only where all of them ran.
    places = [cells for cells in experiment.places() if len(cells) == len(experiment.conditions)]
    means = {
        name: sum(cell.accuracy.value for cells in places for cell in cells if cell.condition == name) / len(places)
        for name in (experiment.conditions if places else ())
    }
    if len(means) < 2:
        accuracies = [cell.accuracy.value for cell in experiment.cells]
        return f"From {min(accuracies):.0%} to {max(accuracies):.0%} right"
    ranked = sorted(means, key=means.__getitem__)
    worst, best = (f"{means[name]:.0%} right with {condition_in_words(name)}" for name in (ranked[0], ranked[-1]))
    where = "" if len(places) == len(list(experiment.places())) else ", where all conditions were run"
    return f"At best {best}, and at worst {worst}{where}"
