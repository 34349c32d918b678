"""What a report holds for one experiment."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from cotscope.analysis.scores import ExperimentScores
from cotscope.protocols import SSQ
from cotscope.report.tables.table import Table
from cotscope.report.words.figures import listed

PAPERS = {"sui": "the paper on old states", "scot": "the paper on step templates"}
_OF_THE_PAPER = re.compile(r"claims|table\d|figure\d|quoted")
_VIEWS = {
    "full": "a faultless history, as it is",
    "numbered": "the same, with the input's elements numbered",
    "blank": "older states replaced by _",
    "recent": "older lines dropped",
    "errors": "a quarter of the older updates wrong",
    "mask-states": "older states hidden from attention",
    "mask-placebo": "as many other tokens hidden from attention",
    "mask-lines": "older lines hidden from attention",
}


class Picture(NamedTuple):
    """A saved figure."""

    name: str
    title: str
    caption: str
    png: bytes


@dataclass
class ReportSection:
    """One experiment's part of a report."""

    experiment: ExperimentScores
    warnings: list[str]
    title: str
    finding: str
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def is_the_papers(self, part: Table | Picture) -> bool:
        return bool(self.experiment.about.report and _OF_THE_PAPER.fullmatch(part.name))

    @property
    def papers_tables(self) -> list[Table]:
        """The verdicts, and then the numbered tables."""
        tables = [table for table in self.tables if self.is_the_papers(table)]
        return [table for kind in ("claims", "table") for table in tables if table.name.startswith(kind)]

    @property
    def claims(self) -> Table | None:
        return next((table for table in self.papers_tables if table.name == "claims"), None)

    @property
    def papers_figures(self) -> list[Picture]:
        return [picture for picture in self.pictures if self.is_the_papers(picture)]

    @property
    def paper_title(self) -> str:
        return self._paper[0].upper() + self._paper[1:]

    def heading(self, part: Table | Picture) -> str:
        """Both papers have a Table 1 and a Figure 3, so a heading names its paper."""
        if part.name == "claims":
            return f"The claims of {self._paper}"
        return re.sub(r"^(\w+ \d)\.", lambda number: f"{number[1]} of {self._paper}.", part.title)

    @property
    def _paper(self) -> str:
        """With the models and the layout, since several experiments may run one paper."""
        about = self.experiment.about
        paper = f"{PAPERS.get(about.report or '')}, on {listed(list(self.experiment.models))}"
        return f"{paper}, with a {about.layout} list" if about.layout else paper

    @property
    def terms(self) -> list[tuple[str, str]]:
        """Those that its tables and figures use."""
        conditions, probes = self.experiment.conditions.values(), self.experiment.probes
        units = dict.fromkeys(f"{task.length_unit}s" for task in self.experiment.about.tasks.values())
        terms = {"L": f"the length of the input, in {' or '.join(units)}"}
        terms |= {one.protocol.spelling: one.protocol.words for one in conditions if one.protocol.words}
        if any(one.template for one in conditions):
            terms["template"] = "what each step is to write down; the right one is the task's own, and holds its state"
        if any(one.protocol is SSQ for one in conditions):
            terms["Δ_SUI"] = (
                "the accuracy of ssq-N minus that of cot: a gain that the first paper puts down to old states"
            )
        if probes:
            terms["probe"] = "a look at one step alone, after a trace that we wrote"
            terms["read, update"] = "a step's two parts: naming the right element, and getting the new state right"
            terms |= {f"view {view}": _VIEWS[view] for one in probes for view in one.views}
        return list(terms.items()) if conditions or probes else []
