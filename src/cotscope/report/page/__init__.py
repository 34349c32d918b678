"""reports/index.html: one file that opens from disk and fetches nothing."""

from base64 import b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from cotscope.analysis.advice import findings
from cotscope.analysis.diagnosis import Diagnosis
from cotscope.analysis.scores import ExperimentScores
from cotscope.core.scores import StudyFacts
from cotscope.report.answers import Said
from cotscope.report.tables.table import Table

MAX_BYTES = 9_500_000


class Picture(NamedTuple):
    title: str
    caption: str
    png: bytes


@dataclass
class Section:
    experiment: ExperimentScores
    diagnoses: list[Diagnosis]
    warnings: list[str]
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


def render_page(
    about: StudyFacts,
    answers: list[Said],
    picture: Picture | None,
    sections: list[Section],
    traces: list[dict[str, Any]],
) -> str:
    """Where figures and tables leave too little room, the sample of traces is thinned."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "findings": findings}
    template, script = environment.from_string(_asset("page.html")), _asset("viewer.js")
    fixed = {
        "about": about,
        "answers": answers,
        "picture": picture,
        "sections": sections,
        "style": Markup(_asset("style.css")),
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "items": sum(max(cell.replies for cell in cells) for one in sections for cells in one.experiment.places()),
    }
    while len((page := template.render(fixed, traces=traces)).encode()) > MAX_BYTES and traces:
        traces = [trace for index, trace in enumerate(traces[:-1]) if index % 3 != 2]
    return page


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")
