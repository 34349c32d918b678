"""A way to solve a task, and how it did. What the user runs today is one, and so is a fix."""

from typing import Any

from cotscope.analysis.scores import CellScores, Scores
from cotscope.scores import FixFacts, SearchFacts, Tried
from cotscope.statistics import Share


class Way(Tried):
    """A recipe that a search has tried, or a condition of a grid. `length` is that of its longest item, or 0."""

    experiment: str
    length: int
    target: float
    meets_target: bool = False
    recipe: str | None = None
    """Its file."""
    memory: str | None = None
    """What its calls see of earlier ones. None for one plain call."""
    proposed_carry: dict[str, Any] | None = None
    proposed_each: dict[str, Any] | None = None
    """The keys of a carry or an `each` that a model proposed, as a task file takes them."""
    rows_needed: int | None = None
    """About how many rows, or drawn items, would confirm it, where it is not confirmed and more could."""

    @property
    def share(self) -> Share:
        return Share(self.accuracy, self.low, self.high, self.items)

    @property
    def confirmed(self) -> bool:
        """Whether a search has shown it to meet the target, on items that no choice saw."""
        return self.verdict == "confirmed"

    @property
    def is_one_call(self) -> bool:
        return self.memory in (None, "whole") and self.votes == 1


def way_of_search(search: SearchFacts, facts: FixFacts, tried: Tried) -> Way:
    return Way(
        **tried.model_dump(exclude={"mean_length"}),
        experiment=search.experiment,
        length=facts.length,
        mean_length=None if tried.mean_length == facts.length else tried.mean_length,
        target=facts.target,
        meets_target=tried.verdict == "confirmed",
    )


def way_of_cell(scores: Scores, cell: CellScores) -> Way:
    accuracy, experiment = cell.accuracy, scores.experiment_of(cell)
    mean_length, length = cell.mean("length"), cell.longest
    elements = cell.facts.elements[1] if cell.facts.elements else length
    size = elements if cell.parsed.chunks == 1 else cell.chunk_size(cell.parsed.chunks)
    return Way(
        chunk_size=cell.parsed.turns or size,
        template=cell.parsed.template,
        layout=cell.facts.layout,
        accuracy=accuracy.value,
        low=accuracy.low,
        high=accuracy.high,
        tokens=cell.tokens,
        cost=cell.facts.cost,
        items=cell.n,
        length=length,
        mean_length=None if mean_length == length else mean_length,
        target=experiment.about.target,
        experiment=experiment.name,
        condition=cell.condition,
        reasoning_tokens=cell.facts.reasoning_tokens,
    )
