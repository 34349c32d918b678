"""The report stage."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from cotscope.analysis.answers import Answer, answers_of
from cotscope.analysis.causes.controls import Diagnosis
from cotscope.analysis.causes.explanation import diagnose
from cotscope.analysis.layouts import numberings
from cotscope.analysis.scores import ExperimentScores, Scores, read_scores
from cotscope.errors import note, printable
from cotscope.files import atomically, write_text
from cotscope.report import formats, metrics, notes, skipped, texts
from cotscope.report.answer_files import diagnosis_record, write_answers
from cotscope.report.figures import answer as answer_figure
from cotscope.report.figures import general as general_figures
from cotscope.report.figures import layouts, old_states
from cotscope.report.figures import probes as probe_figures
from cotscope.report.figures import scot as scot_figures
from cotscope.report.figures import searches as search_figures
from cotscope.report.figures import sui as sui_figures
from cotscope.report.figures.canvas import Drawing, house_style
from cotscope.report.page import render_page
from cotscope.report.sections import Picture, ReportSection
from cotscope.report.tables import general, probes, scot, searches, sui
from cotscope.report.tables.layouts import layouts_table
from cotscope.report.words.answers import summarise
from cotscope.report.words.conditions import title_of
from cotscope.report.words.headlines import finding_in, on_numbering
from cotscope.trace_sample import read_traces

_PAPER_TABLES = {"sui": sui.tables, "scot": scot.tables}


def write_reports(scores: Path, reports: Path, flat: bool = False) -> None:
    """With `flat`, the one experiment's files go into `reports` itself."""
    study = read_scores(scores)
    if not flat:
        # Where only some reports are DVC's outputs, it does not clear the others.
        shutil.rmtree(reports, ignore_errors=True)
        (reports / "recipes").mkdir(parents=True)
    _write_outcomes(scores, reports)
    diagnoses = [diagnosis for one in study.experiments for diagnosis in diagnose(one)]
    answers = answers_of(study, diagnoses)
    sections = [
        _section(study, one, diagnoses, answers, reports if flat else reports / one.name) for one in study.experiments
    ]
    summary = summarise(answers, study.about)
    write_answers(study, answers, reports)
    write_text(reports / "answers.txt", printable(texts.for_terminal(summary, sections)))
    both_layouts = numberings(study)
    if both_layouts:
        formats.write_table(layouts_table(both_layouts), reports)
    with house_style():
        ranked = [one.answer for one in (*summary.answers, *summary.others)]
        drawings = [answer_figure.drawing(ranked), search_figures.horizons(answers), old_states.drawing(ranked)]
        drawings.append(layouts.drawing(both_layouts))
        pictures = {drawing.name: _saved(drawing, reports, "") for drawing in drawings if drawing}
        for section in sections:
            _add_horizons(section, answers, reports / section.experiment.name)
    formats.write_json(reports / "diagnosis.json", [diagnosis_record(diagnosis) for diagnosis in diagnoses])
    write_text(reports / "diagnosis.md", printable(texts.as_markdown(summary, sections)))
    formats.write_json(reports / "metrics.json", metrics.all_metrics(study, answers))
    if not flat:
        formats.write_csv(reports / "accuracy.csv", [row for one in study.experiments for row in metrics.plotted(one)])
    headline = on_numbering(both_layouts, answers)
    write_text(reports / "index.html", render_page(study, summary, pictures, sections, read_traces(scores), headline))


def _write_outcomes(scores: Path, reports: Path) -> None:
    """How each item came out, without any text of it. `cotscope check` needs no more."""
    columns = ["model", "experiment", "task", "lengths", "condition", "item_id", "outcome"]
    with atomically(reports / "outcomes.parquet") as path:
        pq.write_table(pq.read_table(scores / "items.parquet", columns=columns), path, compression="zstd")


def _section(
    study: Scores, experiment: ExperimentScores, diagnoses: list[Diagnosis], answers: list[Answer], folder: Path
) -> ReportSection:
    searched = [search for search in study.about.searches if search.experiment == experiment.name]
    own = [one for one in diagnoses if one.experiment == experiment.name]
    words = title_of(experiment, searched), finding_in(experiment, answers)
    section = ReportSection(experiment, notes.warnings(experiment), *words)
    attention = study.attention[study.attention["experiment"] == experiment.name].drop(columns="experiment")
    cells = [general.cell_record(experiment, cell) for cell in experiment.cells] + skipped.empty_cells(experiment)
    files = {
        "cells": skipped.with_counts(experiment, cells),
        "attention": attention.to_dict("records"),
        "skipped": skipped.skipped_items(experiment),
    }
    for name, rows in files.items():
        if rows:
            formats.write_csv(folder / f"{name}.csv", rows)
    paper = _PAPER_TABLES.get(experiment.about.report or "") if experiment.cells else None
    section.tables = [*(paper(experiment) if paper else []), *general.tables(experiment, own)]
    section.tables += probes.tables(experiment, answers) + searches.tables(searched)
    for table in section.tables:
        table.records = skipped.with_counts(experiment, table.records)
        formats.write_table(table, folder)
    with house_style():
        drawings: list[Iterable[Drawing | None]] = [
            _drawings(study, experiment, own),
            probe_figures.drawings(experiment, attention),
            [search_figures.recipes(searched)],
        ]
        provenance = notes.provenance(experiment) if experiment.models else ""
        section.pictures = [_saved(drawing, folder, provenance) for some in drawings for drawing in some if drawing]
    for warning in section.warnings:
        note(f"warning: {warning}")
    return section


def _add_horizons(section: ReportSection, answers: list[Answer], folder: Path) -> None:
    """Where an experiment searched for a horizon, it shows the very curve that the answer gives."""
    name = section.experiment.name
    searched = [one for one in answers if any(search.chains and search.experiment == name for search in one.searches)]
    drawing = search_figures.horizons(searched)
    if drawing:
        section.pictures.insert(0, _saved(drawing, folder, ""))


def _saved(drawing: Drawing, folder: Path, provenance: str) -> Picture:
    drawing.save(folder)
    return Picture(
        drawing.name,
        drawing.title,
        f"{drawing.caption} {provenance}".strip(),
        (folder / f"{drawing.name}.png").read_bytes(),
    )


def _drawings(study: Scores, experiment: ExperimentScores, diagnoses: list[Diagnosis]) -> Iterator[Drawing]:
    if not experiment.cells:
        return
    if experiment.about.report == "scot":
        yield scot_figures.search(experiment, study.about.trees.get(experiment.name))
        yield scot_figures.found_templates(experiment)
    elif experiment.about.report == "sui":
        yield sui_figures.by_length(experiment)
        yield sui_figures.by_chunks(experiment)
    else:
        yield sui_figures.by_length(experiment, "lengths")
    yield from general_figures.drawings(experiment, diagnoses)
