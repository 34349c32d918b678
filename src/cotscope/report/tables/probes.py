"""The tables of an experiment's probes."""

from cotscope.analysis.predictions import predictions_of
from cotscope.analysis.probes import COMPARISONS, PARTS, Comparison
from cotscope.analysis.scores import ExperimentScores
from cotscope.core.statistics import share
from cotscope.report import notes
from cotscope.report.tables.table import Table, listing

_APART = ("copied_blank", "restarted", "unreadable")


def tables(experiment: ExperimentScores) -> list[Table]:
    made = [_errors(experiment), _changes(experiment), _rivals(experiment), _predictions(experiment)]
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
            if probes.sampled:
                row |= {status.replace("_", " "): int((steps["status"] == status).sum()) for status in _APART}
            else:
                row["other wording"] = probes.apart(view)
            rows.append(row)
    caption = (
        "A step is misread if it names the wrong element. Its update is wrong if the new state does not follow from "
        "the element that it names and the last state shown. Steps that are neither right nor wrong are counted "
        "apart. Brackets hold 95% intervals over items."
    )
    return listing("probes", "Errors at single steps, by view", caption, rows)


def _changes(experiment: ExperimentScores) -> Table:
    rows = [
        probes.labels | comparison._asdict() | {"items": change.n, "change in error": change}
        for probes in experiment.probes
        for comparison in COMPARISONS
        if (change := probes.change(comparison))
    ]
    caption = (
        "The error under a view minus that under the other, at the same positions of the same items: below 0, the "
        "view helps. Brackets hold 95% intervals over items; p is from Student's test, Holm-corrected within this "
        "table, and * marks p < 0.05."
    )
    return listing("views", "What each view changes", caption, rows, stub=6)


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
        "of many looks better than it is, so measure it again on other items. Brackets hold 95% intervals over items; "
        "p is from Student's test, Holm-corrected within this table, and * marks p < 0.05."
    )
    return listing("rivals", "Errors at single steps, by template", caption, rows, stub=5)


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
