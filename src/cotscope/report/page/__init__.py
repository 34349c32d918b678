"""reports/index.html: one file that opens from disk and fetches nothing."""

import io
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from cotscope.analysis.scores import CellScores, Scores
from cotscope.protocols import condition_of
from cotscope.report.mechanism import mechanisms
from cotscope.report.quoted import TITLES
from cotscope.report.sections import PAPERS, Picture, ReportSection
from cotscope.report.tables.table import Table
from cotscope.report.words.answers import LEGEND, Summary
from cotscope.report.words.conditions import condition_in_words, template_in_words, with_conditions_in_words
from cotscope.report.words.failures import KINDS
from cotscope.report.words.headlines import verdicts_in_words
from cotscope.trace_sample import packed

MAX_TRACE_BYTES = 1_000_000


def render_page(
    study: Scores,
    summary: Summary,
    pictures: dict[str, Picture],
    sections: list[ReportSection],
    traces: list[dict[str, Any]],
    headline: str | None = None,
) -> str:
    """A sample of traces that does not compress well is thinned."""
    # The viewer opens on the first trace, which should be about the first answer.
    first = [(one.answer.model, one.answer.task) for one in summary.answers[:1]]
    traces = sorted(traces, key=lambda trace: (trace["model"], trace["task"]) not in first)
    while len(encoded := b64encode(packed(traces)).decode()) > MAX_TRACE_BYTES:
        traces = _thinned(traces)
    environment, script = _environment(), _asset("page.js") + _asset("viewer.js")
    return environment.get_template("page.html").render(
        about=study.about,
        summary=summary,
        headline=headline,
        legend=LEGEND,
        failures_held=_failures_held(traces),
        papers=PAPERS,
        pictures=pictures,
        sections=sections,
        mechanisms=mechanisms(study, [one.answer for one in (*summary.answers, *summary.others)]),
        titles={section.experiment.name: f"{section.finding}. {section.title}" for section in sections},
        labels={
            "experiment": {section.experiment.name: section.title for section in sections},
            "condition": {name: condition_in_words(name) for trace in traces for name in trace["conditions"]},
            "failure": {kind: brief or "a wrong answer" for kind, (_, brief) in KINDS.items()},
        },
        paper_titles=TITLES,
        traced_experiments={trace["experiment"] for trace in traces},
        questions={name: task.question for one in study.about.experiments.values() for name, task in one.tasks.items()},
        traces=encoded,
        traced={(trace["model"], trace["task"]): trace["experiment"] for trace in reversed(traces)},
        sampled=len(traces),
        items=sum(_items_in(cells) for one in sections for cells in one.experiment.places())
        + sum(len(search.chains or ()) for search in study.about.searches),
        style=Markup(_asset("style.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _items_in(cells: list[CellScores]) -> int:
    return len({item for cell in cells for item in cell.columns["item_id"]})


def _kinds_in(trace: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for condition, view in trace["conditions"].items():
        if view["failure"]:
            yield trace["model"], trace["task"], view["failure"], trace["experiment"], condition


def _thinned(traces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A third goes. The first of each kind of failure stays for as long as others can go."""
    first_with = {kind[:3]: index for index, trace in reversed([*enumerate(traces)]) for kind in _kinds_in(trace)}
    spare = sorted(set(range(len(traces))) - set(first_with.values())) or range(len(traces))
    dropped = set(spare[::-3])
    return [trace for index, trace in enumerate(traces) if index not in dropped]


def _failures_held(traces: list[dict[str, Any]]) -> dict[tuple[str, ...], dict[str, str]]:
    """For each model, task and kind of failure: the viewer's choices that show most of them, single chains first."""
    counts = Counter(kind for trace in traces for kind in _kinds_in(trace))
    ranked = sorted(counts, key=lambda kind: (condition_of(kind[4]).protocol.plain, counts[kind]))
    names = "model", "task", "failure", "experiment", "condition"
    return {kind[:3]: dict(zip(names, kind, strict=True)) for kind in ranked}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "average_first": _average_first, "code": _code}
    environment.filters |= {"verdicts": verdicts_in_words, "lead_and_rest": _lead_and_rest}
    environment.filters |= {"query": urlencode, "in_words": with_conditions_in_words, "template": template_in_words}
    return environment


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def _image(picture: Picture) -> Markup:
    """The attributes of an img."""
    width, height = Image.open(io.BytesIO(picture.png)).size
    encoded = b64encode(picture.png).decode()
    return Markup('width="{}" height="{}" src="data:image/png;base64,{}"').format(width, height, encoded)


def _average_first(table: Table) -> Table:
    """The last column of a wide table is out of view."""
    if table.columns[-1:] != [("", "Average")]:
        return table

    def moved(row: list[Any]) -> list[Any]:
        return [*row[: table.stub], row[-1], *row[table.stub : -1]]

    return replace(table, columns=moved(table.columns), rows=list(map(moved, table.rows)))


def _lead_and_rest(caption: str) -> list[str]:
    """A note's first two sentences stand under its table, and the rest is one click away."""
    *lead, rest = [*re.split(r"(?<=[\w)%])\. (?=[A-ZΔ†])", caption, maxsplit=2), "", ""][:3]
    return [f"{'. '.join(lead)}.", rest] if rest else [caption, ""]


def _code(text: str) -> Markup:
    """For our own sentences, which have `code` in them."""
    parts = text.split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else escape(part) for index, part in enumerate(parts)
    )
