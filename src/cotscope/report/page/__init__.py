"""reports/index.html: one file that opens from disk and fetches nothing."""

from base64 import b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from cotscope.analysis import advice
from cotscope.analysis.diagnosis import PARTS, Diagnosis
from cotscope.analysis.scores import ExperimentScores
from cotscope.report.tables.table import Table

MAX_BYTES = 9_500_000


class Picture(NamedTuple):
    title: str
    caption: str
    png: bytes


class Finding(NamedTuple):
    where: str
    title: str
    conclusive: bool
    paragraphs: list[str]


@dataclass
class Section:
    experiment: ExperimentScores
    diagnoses: list[Diagnosis]
    warnings: list[str]
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


def findings(diagnoses: list[Diagnosis]) -> list[Finding]:
    """Those that name a cause come first."""
    found = []
    for one in diagnoses:
        model, task, length = one.base.place
        where = f"{model}, {task}, L = {length}" + (f", N = {one.chunks}" if one.chunks else "")
        where += f", {one.base.parsed.template} template" if one.base.parsed.template else ""
        names = {"delta_sui": "Δ_SUI"} | {name: name.replace("_", " ") for name in PARTS}
        gaps = "; ".join(
            f"{label} {advice.points(one.gaps[name])}" for name, label in names.items() if name in one.gaps
        )
        paragraphs = [
            advice.finding(one),
            f"Gaps: {gaps}." if gaps else "",
            f"{advice.remedy(one)} {advice.choice(one)}",
        ]
        found.append(
            Finding(where, advice.TITLES[one.cause], one.cause != "inconclusive", list(filter(None, paragraphs)))
        )
    return sorted(found, key=lambda finding: not finding.conclusive)


def render_page(about: dict[str, Any], sections: list[Section], traces: list[dict[str, Any]]) -> str:
    """Where figures and tables leave too little room, the sample of traces is thinned."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "findings": findings, "spans": _spans}
    template, script = environment.from_string(_asset("page.html")), _asset("viewer.js")
    fixed = {
        "about": about,
        "sections": sections,
        "style": Markup(_asset("style.css")),
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "items": sum(max(cell.n for cell in cells) for one in sections for cells in one.experiment.places()),
    }
    while len((page := template.render(fixed, traces=traces)).encode()) > MAX_BYTES and traces:
        traces = [trace for index, trace in enumerate(traces[:-1]) if index % 3 != 2]
    return page


def _spans(table: Table) -> list[tuple[str, int]]:
    spans = [(group, len(list(columns))) for group, columns in groupby(table.columns, lambda column: column[0])]
    return spans if any(group for group, _ in spans) else []


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")
