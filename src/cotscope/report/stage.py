"""The report stage."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from cotscope.analysis import advice
from cotscope.analysis.answers import answers_of
from cotscope.analysis.diagnosis import Diagnosis, diagnose
from cotscope.analysis.scores import ExperimentScores, read_scores
from cotscope.core.scores import RecordedTree
from cotscope.errors import note
from cotscope.files import write_text
from cotscope.report import formats, notes, skipped, summary
from cotscope.report.figures import general as general_figures
from cotscope.report.figures import probes as probe_figures
from cotscope.report.figures import scot as scot_figures
from cotscope.report.figures import sui as sui_figures
from cotscope.report.figures.canvas import Drawing, house_style
from cotscope.report.page import Picture, Section, render_page
from cotscope.report.tables import general, scot, sui
from cotscope.report.tables import probes as probe_tables

_PAPER_TABLES = {"sui": sui.tables, "scot": scot.tables}


def write_reports(scores: Path, reports: Path, flat: bool = False) -> None:
    """With `flat`, the one experiment's files go into `reports` itself."""
    study = read_scores(scores)
    sections = []
    for experiment in study.experiments:
        folder = reports if flat else reports / experiment.name
        section = Section(experiment, diagnose(experiment), notes.warnings(experiment))
        cells = [general.cell_record(experiment, cell) for cell in experiment.cells] + skipped.empty_cells(experiment)
        if cells:
            formats.write_csv(folder / "cells.csv", skipped.with_counts(experiment, cells))
        if len(attention := study.attention[study.attention["experiment"] == experiment.name]):
            formats.write_csv(folder / "attention.csv", attention.drop(columns="experiment").to_dict("records"))
        if experiment.with_skips:
            formats.write_csv(folder / "skipped.csv", skipped.skipped_items(experiment))
        paper = _PAPER_TABLES.get(experiment.about.report or "") if experiment.cells else None
        section.tables = [*(paper(experiment) if paper else []), *general.tables(experiment, section.diagnoses)]
        section.tables += probe_tables.tables(experiment)
        for table in section.tables:
            table.records = skipped.with_counts(experiment, table.records)
            formats.write_table(table, folder)
        with house_style():
            tree = study.about.trees.get(experiment.name)
            for drawing in chain(
                _drawings(experiment, section.diagnoses, tree), probe_figures.drawings(experiment, attention)
            ):
                drawing.save(folder)
                caption = f"{drawing.caption} {notes.provenance(experiment)}"
                section.pictures.append(Picture(drawing.title, caption, (folder / f"{drawing.name}.png").read_bytes()))
        for warning in section.warnings:
            note(f"warning: {warning}")
        sections.append(section)
    diagnoses = [diagnosis for section in sections for diagnosis in section.diagnoses]
    formats.write_json(reports / "diagnosis.json", [advice.record(diagnosis) for diagnosis in diagnoses])
    answers = answers_of(study)
    formats.write_json(reports / "answers.json", list(map(asdict, answers)))
    write_text(reports / "diagnosis.md", summary.diagnosis_text(answers, sections))
    formats.write_json(reports / "metrics.json", {one.name: summary.metrics(one) for one in study.experiments})
    if not flat:
        formats.write_csv(reports / "accuracy.csv", [row for one in study.experiments for row in summary.plotted(one)])
    traces = json.loads((scores / "traces.json").read_bytes())
    write_text(reports / "index.html", render_page(study.about, answers, sections, traces))


def _drawings(
    experiment: ExperimentScores, diagnoses: list[Diagnosis], search: RecordedTree | None
) -> Iterator[Drawing]:
    if not experiment.cells:
        return
    if experiment.about.report == "scot":
        yield scot_figures.search(experiment, search)
        yield scot_figures.found_templates(experiment)
    elif experiment.about.report == "sui":
        yield sui_figures.by_length(experiment)
        yield sui_figures.by_chunks(experiment)
    else:
        yield sui_figures.by_length(experiment, "lengths")
    yield from general_figures.drawings(experiment, diagnoses)
