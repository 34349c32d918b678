"""The tables of an experiment's probes."""

from collections.abc import Sequence

from cotscope.analysis.answers import Answer
from cotscope.analysis.causes.views import tested_changes
from cotscope.analysis.patterns import lookalikes_in, stale_values_in
from cotscope.analysis.predictions import predictions_of
from cotscope.analysis.probes import COMPARISONS, PARTS, Comparison, Probes
from cotscope.analysis.scores import ExperimentScores
from cotscope.report import notes
from cotscope.report.tables.table import Table, corrected, listing
from cotscope.statistics import Gap, holm, share

_APART = ("copied_blank", "restarted", "unreadable")
_BY_STUDENT = (
    "Brackets hold 95% intervals over items; p is from Student's test, Holm-corrected within this table, and * marks "
    "p < 0.05."
)


def tables(experiment: ExperimentScores, answers: Sequence[Answer]) -> list[Table]:
    made = [
        _errors(experiment),
        _changes(experiment, answers),
        _stale_values(experiment),
        _lookalikes(experiment),
        _rivals(experiment),
        _predictions(experiment),
    ]
    for table in made:
        table.caption += f" {notes.probing(experiment)} {notes.provenance(experiment)}"
    return [table for table in made if table.rows]


def _errors(experiment: ExperimentScores) -> Table:
    rows = []
    for probes in experiment.probes:
        for view in probes.views:
            steps = probes.of(view)
            row = probes.labels | {
                "view": view,
                "items": steps.index.get_level_values("item_id").nunique(),
                "steps": len(steps),
            }
            row |= {f"{part} error": probes.rate(view, part) for part in PARTS}
            if probes.rate(view, "recall"):
                row["recall error"] = probes.rate(view, "recall")
            if probes.sampled:
                row |= {status.replace("_", " "): int((steps["status"] == status).sum()) for status in _APART}
            else:
                row["other wording"] = probes.apart(view)
            rows.append(row)
    caption = (
        "A step is misread if it names the wrong element. Its update is wrong if the new state does not follow from "
        "the element that it names and the last state shown. Steps that are neither right nor wrong are counted "
        "apart. A recall is the start of an update, where the line repeats the old value. Brackets hold 95% intervals "
        "over items."
    )
    return listing("probes", "Errors at single steps, by view", caption, rows)


def _changes(experiment: ExperimentScores, answers: Sequence[Answer]) -> Table:
    changes = {(probes, one): gap for probes in experiment.probes for one in COMPARISONS if (gap := probes.change(one))}
    tested = _as_in_the_answers(experiment, answers)
    others = {place: gap for place, gap in changes.items() if place not in tested}
    shown = tested | dict(zip(others, holm(list(others.values())), strict=True))
    rows = [
        probes.labels | comparison._asdict() | {"items": gap.n, "change in error": shown[probes, comparison]}
        for (probes, comparison), gap in changes.items()
    ]
    caption = (
        "The error under a view minus that under the other, at the same positions of the same items: below 0, the "
        "view helps. Brackets hold 95% intervals over items; p is from Student's test, and * marks p < 0.05. Changes "
        "that an answer rests on are Holm-corrected over their model and task, and the others within this table."
    )
    return listing("views", "What each view changes", caption, rows, stub=6)


def _as_in_the_answers(experiment: ExperimentScores, answers: Sequence[Answer]) -> dict[tuple[Probes, Comparison], Gap]:
    """The changes that an answer tests on the very same steps, with the verdicts that they have there."""
    return {
        (probes, comparison): gap
        for answer in answers
        for (pooled, comparison), gap in tested_changes(answer.probes).items()
        for probes in experiment.probes
        if probes.setting == pooled.setting and len(probes.rows) == len(pooled.rows)
    }


def _stale_values(experiment: ExperimentScores) -> Table:
    headings = "wrong updates removed", "change in recalls", "change in new values", "dose", "attention"
    rows = [
        probes.labels | dict(zip(headings, found, strict=True))
        for probes in experiment.probes
        if (found := stale_values_in(probes))
    ]
    caption = (
        "The share of wrong updates that hiding stale values removes; and, where a line repeats the old value, the "
        "change in wrong recalls and in wrong new values after a right recall. The dose is how much more the mask "
        "gains on the placebo for each further stale value of the step's field, at one distance to the latest. "
        "Attention is the rise in update error for a standard deviation of ε_SUI, among steps at one distance and "
        f"position. {_BY_STUDENT}"
    )
    return listing("stale", "How stale values act", caption, corrected(rows), stub=3)


def _lookalikes(experiment: ExperimentScores) -> Table:
    headings = "read error where misled", "read error elsewhere", "at the same position"
    rows = [
        probes.labels | dict(zip(headings, found, strict=True))
        for probes in experiment.probes
        if (found := lookalikes_in(probes))
    ]
    caption = (
        "A step can be misled where the last few elements also occur elsewhere in the input, and another element "
        "follows them there. The last column sets such steps against the others at the same position. Brackets hold "
        "95% intervals over items; p is from Student's test, corrected for the five sources of a wrong value, and * "
        "marks p < 0.05."
    )
    return listing("lookalikes", "Misreadings where two places look alike", caption, rows, stub=3)


def _rivals(experiment: ExperimentScores) -> Table:
    rows = []
    for probes in (one for one in experiment.probes if one.rivals):
        views = {probes.template: "full", **probes.rivals}
        rates = {name: rate for name, view in views.items() if (rate := probes.rate(view, "step"))}
        for name in sorted(rates, key=lambda name: rates[name].value):
            view = views[name]
            change = None if view == "full" else probes.change(Comparison(view, "full", "step"))
            row = probes.labels | {"template": name, "items": rates[name].n, "step error": rates[name]}
            rows.append(row | {"change in error": change, "other wording": probes.apart(view)})
    caption = (
        "The same steps of the same items, written in each template, the best first. A step is wrong if its element "
        "or its state is. The change is against the experiment's own template: below 0, the rival is better. The best "
        f"of many looks better than it is, so measure it again on other items. {_BY_STUDENT}"
    )
    return listing("rivals", "Errors at single steps, by template", caption, corrected(rows), stub=5)


def _predictions(experiment: ExperimentScores) -> Table:
    rows = [
        probes.labels
        | {
            "items": len(found),
            "same first wrong step": share(sum(one.predicted == one.written for one in found), len(found)),
            "predicted faultless": share(sum(one.predicted is None for one in found), len(found)),
            "written faultless": share(sum(one.written is None for one in found), len(found)),
        }
        for probes, found in predictions_of(experiment)
    ]
    caption = (
        "The weights predict the step at which a greedy chain first goes wrong, or that it stays faultless. That is "
        "set against the chain that the model wrote by itself for the same item. Items are left out where the weights "
        "first prefer other wording, or the chain cannot be read. Sampling or quantised weights make the two differ. "
        "Brackets hold 95% Wilson intervals."
    )
    return listing("predictions", "Probes against the model's own chains", caption, rows, stub=3)
