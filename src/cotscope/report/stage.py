"""The report stage."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotscope.analysis import advice
from cotscope.analysis.diagnosis import Diagnosis, diagnose
from cotscope.analysis.scores import ExperimentScores, read_scores
from cotscope.analysis.statistics import mean_gap, mean_share
from cotscope.errors import note
from cotscope.files import write_text
from cotscope.report import formats, notes
from cotscope.report.figures import general as general_figures
from cotscope.report.figures import scot as scot_figures
from cotscope.report.figures import sui as sui_figures
from cotscope.report.figures.canvas import Drawing, house_style
from cotscope.report.page import Picture, Section, findings, render_page
from cotscope.report.tables import general, scot, sui
from cotscope.report.tables.table import Table, listing


def write_reports(scores: Path, reports: Path, flat: bool = False) -> None:
    """With `flat`, the one experiment's files go into `reports` itself."""
    study = read_scores(scores)
    sections = []
    for experiment in study.experiments:
        folder = reports if flat else reports / experiment.name
        section = Section(experiment, diagnose(experiment), notes.warnings(experiment))
        formats.write_csv(folder / "cells.csv", [general.cell_record(experiment, cell) for cell in experiment.cells])
        section.tables = [*_paper_tables(experiment), *general.tables(experiment, section.diagnoses)]
        for table in section.tables:
            formats.write_table(table, folder)
        with house_style():
            for drawing in _drawings(experiment, section.diagnoses, study.about["searches"].get(experiment.name)):
                drawing.save(folder)
                caption = f"{drawing.caption} {notes.provenance(experiment)}"
                section.pictures.append(Picture(drawing.title, caption, (folder / f"{drawing.name}.png").read_bytes()))
        for warning in section.warnings:
            note(f"warning: {warning}")
        sections.append(section)
    diagnoses = [diagnosis for section in sections for diagnosis in section.diagnoses]
    formats.write_json(reports / "diagnosis.json", [advice.record(diagnosis) for diagnosis in diagnoses])
    write_text(reports / "diagnosis.md", _diagnosis_text(sections))
    formats.write_json(reports / "metrics.json", {one.name: _metrics(one) for one in study.experiments})
    if not flat:
        formats.write_csv(reports / "accuracy.csv", [row for one in study.experiments for row in _plotted(one)])
    traces = json.loads((scores / "traces.json").read_bytes())
    write_text(reports / "index.html", render_page(study.about, sections, traces))


def _paper_tables(experiment: ExperimentScores) -> list[Table]:
    if experiment.about["layout"] != "scot":
        return sui.tables(experiment) if experiment.about["layout"] == "sui" else []
    rows = [
        {"model": model, "level": level, "condition": condition, "n": rate.n, "running state": rate}
        for (model, level, condition), rate in scot_figures.found_rates(experiment).items()
    ]
    caption = f"The share of traces that write a running state at most steps: our proxy. {notes.INTERVALS}"
    return [*scot.tables(experiment), listing("figure4", "The numbers of Figure 4", caption, rows, stub=3)]


def _drawings(experiment: ExperimentScores, diagnoses: list[Diagnosis], search: Any) -> Iterator[Drawing]:
    if experiment.about["layout"] == "scot":
        yield scot_figures.search(experiment, search)
        yield scot_figures.found_templates(experiment)
    elif experiment.about["layout"] == "sui":
        yield sui_figures.by_length(experiment)
        yield sui_figures.by_chunks(experiment)
    else:
        yield sui_figures.by_length(experiment, "lengths")
    yield from general_figures.drawings(experiment, diagnoses)


def _metrics(experiment: ExperimentScores) -> dict[str, Any]:
    """For each model, the mean over tasks and lengths of each condition's accuracy and of each Δ_SUI."""
    metrics = {}
    for model in experiment.models:
        accuracy, delta = {}, {}
        for name, condition in experiment.conditions.items():
            cells = [cell for cell in experiment.cells if cell.model == model and cell.condition == name]
            if cells:
                accuracy[name] = mean_share([cell.accuracy for cell in cells]).value
            bases = [experiment.get(*cell.place, condition._replace(protocol="cot", n=None)) for cell in cells]
            gaps = [gap for cell, base in zip(cells, bases, strict=True) if base and (gap := cell.gap_over(base))]
            if condition.protocol == "ssq" and gaps:
                delta[name] = mean_gap(gaps).value
        metrics[model] = {"accuracy": accuracy} | ({"delta_sui": delta} if delta else {})
    return metrics


def _plotted(experiment: ExperimentScores) -> Iterator[dict[str, Any]]:
    for cell in experiment.cells:
        name = f"{experiment.name} {cell.model} {cell.task} L={cell.length} {cell.condition}"
        yield {"cell": name, "accuracy": cell.accuracy.value}


def _diagnosis_text(sections: list[Section]) -> str:
    lines = ["# Diagnosis"]
    for section in sections:
        lines += ["", f"## {formats.markdown(section.experiment.name)}", ""]
        lines.append(formats.markdown(notes.provenance(section.experiment)))
        for warning in section.warnings:
            lines += ["", f"Warning: {formats.markdown(warning)}"]
        for found in findings(section.diagnoses):
            lines += ["", f"### {formats.markdown(f'{found.where}: {found.title}')}"]
            for paragraph in found.paragraphs:
                lines += ["", formats.markdown(paragraph)]
        if not section.diagnoses:
            lines += ["", "A diagnosis needs cot among the conditions."]
    return "\n".join(lines) + "\n"
