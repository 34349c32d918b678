"""What the score stage wrote, cell by cell."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isnan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import ValidationError

from cotscope.analysis.probes import Probes, probes_in
from cotscope.cost import Cost, comparable
from cotscope.errors import UserError
from cotscope.protocols import COT, SSQ, Condition, condition_of
from cotscope.replies import OUTCOMES
from cotscope.scores import CellFacts, ChainOutcome, ExperimentFacts, ModelFacts, Slip, StudyFacts
from cotscope.statistics import Gap, Rights, Share, gap_of_means, mean_share

_LABELS = ["experiment", "model", "task", "lengths", "condition"]
_NUMBERS = ["item_index", "length", "steps", "calls", "prompt_tokens", "completion_tokens"]
_NUMBERS += ["steps_followed", "first_wrong_step", "trace_read", "carries_state", "steps_in_reasoning"]
_TEXTS = ["item_id", "outcome", "error_kind", "failure", "slip"]
NO_WAY_OF_WORKING = ("incorrect", "neutral")
"""The templates that are controls."""
_STRAY_CUTS = 0.02


@dataclass(eq=False)
class CellScores:
    """How the items of one cell came out.

    `columns` are those of items.parquet. A number is NaN where it is unknown, and a truth is 0 or 1.
    """

    facts: CellFacts
    columns: dict[str, NDArray[Any]]
    counts_vary: bool = True
    """False where the server gives every prompt of the study one token count, which is then no count at all."""

    def __post_init__(self) -> None:
        facts, outcomes = self.facts, self.columns["outcome"]
        self.model, self.task, self.length, self.condition = facts.model, facts.task, facts.length, facts.condition
        self.right: Rights = outcomes == "correct"
        self.answered: Rights = self.right | (outcomes == "wrong")
        self.outcomes = Counter[str](outcomes)
        self.failures = Counter[str](filter(None, self.columns["failure"]))
        """Its failed items, by the first thing that went wrong in each."""

    @property
    def n(self) -> int:
        """The number of units: items, or inputs where recorded replies have several to one."""
        return len(self._units[0])

    @property
    def replies(self) -> int:
        return len(self.right)

    def by_unit(self, right: Rights | None = None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The units' indices, and the share of each one's replies that is right."""
        units, places = self._units
        return units, np.bincount(places, self.right if right is None else right) / np.bincount(places)

    @cached_property
    def _units(self) -> tuple[Any, Any]:
        return np.unique(self.columns["item_index"], return_inverse=True)

    @property
    def place(self) -> tuple[str, str, str]:
        return self.model, self.task, self.length

    @property
    def labels(self) -> dict[str, Any]:
        return {"model": self.model, "task": self.task, "length": self.length, "condition": self.condition}

    @cached_property
    def accuracy(self) -> Share:
        return mean_share([Share(float(self.by_unit()[1].mean()), 0, 1, self.n)])

    @cached_property
    def parsed(self) -> Condition:
        return condition_of(self.condition)

    @property
    def non_answers(self) -> float:
        return sum(self.outcomes[outcome] for outcome in OUTCOMES[2:]) / self.replies

    @property
    def has_cut_prompts(self) -> bool:
        """Whether the server is known to have cut its prompts."""
        return self.seems_cut and self.counts_vary

    @property
    def is_mostly_unread(self) -> bool:
        """Whether our reader fails on most replies to a prompt that is not ours. That is no fault of the model's."""
        return not self.facts.has_our_prompt and self.facts.unread > self.replies / 2

    @property
    def hides_its_steps(self) -> bool:
        """Whether the model mostly thought out of sight, where no prompt forbids steps and no reader sees them."""
        return self.facts.reasoned > self.replies / 2

    @property
    def seems_cut(self) -> bool:
        """Whether more prompts were counted short than a stray miscount explains."""
        return self.facts.cut_prompts > _STRAY_CUTS * self.replies

    @property
    def tokens(self) -> float | None:
        """For each item, prompts and replies together; for a conversation, over all of its turns."""
        if self.facts.tokens:
            return self.facts.tokens
        prompts, replies = self.mean("prompt_tokens"), self.mean("completion_tokens")
        return None if prompts is None or replies is None else prompts + replies

    @property
    def longest(self) -> int:
        """The length of its longest item."""
        return int(self.columns["length"].max())

    def chunk_size(self, chunks: int) -> int:
        """The elements in each of so many chunks of an input of its mean length."""
        elements = self.facts.elements[0] if self.facts.elements else self.mean("length")
        return ceil((elements or 0) / chunks)

    def mean(self, column: str) -> float | None:
        value = float(self.columns[column].mean())
        return None if np.isnan(value) else value

    def asks_the_same_as(self, other: "CellScores") -> bool:
        return (
            self.facts.requests is not None
            and self.facts.requests == other.facts.requests
            and self.model == other.model
        )

    def gap_over(self, base: "CellScores", scored: Callable[["CellScores"], Rights] | None = None) -> Gap | None:
        """None where there is nothing to compare. `scored` replaces the items' own right and wrong."""
        differences = self.differences_from(base, scored)
        return gap_of_means(differences) if len(differences) and not self.asks_the_same_as(base) else None

    def differences_from(
        self, base: "CellScores", scored: Callable[["CellScores"], Rights] | None = None
    ) -> NDArray[np.float64]:
        """For each unit that both have."""
        (ours, mine), (others, theirs) = (cell.by_unit(scored(cell) if scored else None) for cell in (self, base))
        _, here, there = np.intersect1d(ours, others, return_indices=True)
        return mine[here] - theirs[there]

    def chains(self) -> list[ChainOutcome]:
        """One for each unit; but where a length has only one input, one for each sample of it."""
        firsts = np.unique(self.columns["item_index"], return_index=True)[1]
        firsts = np.arange(self.replies) if self.facts.one_instance else firsts
        names = "steps", "outcome", "trace_read", "first_wrong_step", "off_by", "failure", "slip", "item_id"
        rows = zip(*(self.columns[name][firsts].tolist() for name in names), strict=True)
        return [
            ChainOutcome(int(length), outcome, read == 1, _whole(first), _whole(off), failure, _slip(slip), item_id)
            for length, outcome, read, first, off, failure, slip, item_id in rows
        ]


def _whole(number: float) -> int | None:
    return None if isnan(number) else int(number)


def _slip(text: str | None) -> Slip | None:
    return Slip(**json.loads(text)) if text else None


def cheapest(cells: Sequence[CellScores]) -> CellScores | None:
    amounts = comparable([Cost(cell.facts.cost, cell.tokens, cell.mean("calls")) for cell in cells])
    return cells[amounts.index(min(amounts))] if cells else None


def paired(cells: Sequence[CellScores]) -> list[Rights]:
    """Right and wrong on the items that all these cells have, in one order."""
    common = cells[0].columns["item_index"]
    for cell in cells:
        common = np.intersect1d(common, cell.columns["item_index"])
    return [cell.right[np.intersect1d(cell.columns["item_index"], common, return_indices=True)[1]] for cell in cells]


class ExperimentScores:
    """The cells and probes of one experiment."""

    def __init__(
        self,
        name: str,
        about: ExperimentFacts,
        models: dict[str, ModelFacts],
        cells: list[CellScores],
        with_skips: Sequence[CellFacts] = (),
        probes: Sequence[Probes] = (),
    ) -> None:
        """`with_skips` are the cells that have skipped items. One that has no others is not among `cells`."""
        self.with_skips = with_skips
        self.name = name
        self.about = about
        self.probes = probes
        slugs = [*(cell.model for cell in cells), *(one.model for one in probes)]
        self.models = {slug: models[slug].model_copy(update=about.overrides) for slug in dict.fromkeys(slugs)}
        self.tasks = list(dict.fromkeys(cell.task for cell in cells))
        self.conditions = {cell.condition: cell.parsed for cell in cells}
        models_order, conditions_order = list(self.models), list(self.conditions)
        self.cells = sorted(
            cells,
            key=lambda cell: (
                models_order.index(cell.model),
                self.tasks.index(cell.task),
                middle(cell.length),
                cell.length,
                conditions_order.index(cell.condition),
            ),
        )
        self._by_labels = {(*cell.place, cell.condition): cell for cell in cells}

    def get(self, model: str, task: str, length: str, condition: str | Condition) -> CellScores | None:
        return self._by_labels.get((model, task, length, str(condition)))

    def lengths(self, task: str) -> list[str]:
        return sorted(dict.fromkeys(cell.length for cell in self.cells if cell.task == task), key=middle)

    def level(self, task: str) -> str:
        return self.about.tasks[task].level or "other"

    def ladders(self) -> Iterator[tuple[Condition, list[Condition]]]:
        """For each template: `cot`, and every `ssq-N` in the order of N."""
        conditions = [condition for condition in self.conditions.values() if condition.protocol in (COT, SSQ)]
        for template in dict.fromkeys(condition.template for condition in conditions):
            chunked = [one for one in conditions if one.protocol is SSQ and one.template == template]
            yield Condition(COT, template=template), sorted(chunked, key=lambda condition: condition.chunks)

    def places(self) -> Iterator[list[CellScores]]:
        """The cells that share a model, a task and a length, and so their items."""
        together = defaultdict(list)
        for cell in self.cells:
            together[cell.place].append(cell)
        return iter(together.values())


@dataclass
class Scores:
    """All that the score stage wrote."""

    about: StudyFacts
    experiments: list[ExperimentScores]
    probes: pd.DataFrame
    attention: pd.DataFrame

    def cells_of(self, model: str, task: str) -> list[CellScores]:
        return [cell for one in self.experiments for cell in one.cells if (cell.model, cell.task) == (model, task)]

    def experiment_of(self, cell: CellScores) -> ExperimentScores:
        return next(one for one in self.experiments if one.name == cell.facts.experiment)

    def setting_of(self, cell: CellScores) -> tuple[str | None, str, str]:
        """The template, the layout and the pool. Cells that agree in these were asked in the same way."""
        return cell.parsed.template, cell.facts.layout, self.pool_of(cell.facts.experiment)

    def distinct(self, cells: Iterable[CellScores]) -> list[CellScores]:
        """Where several experiments have the same cell, the one with most items stands for it."""
        alike = defaultdict(list)
        for cell in cells:
            alike[cell.place, cell.condition, self.setting_of(cell)].append(cell)
        return [max(some, key=lambda cell: cell.n) for some in alike.values()]

    def pool_of(self, experiment: str) -> str:
        """A name that experiments share if their results may be pooled: they ask a model in the same way."""
        facts = self.about.experiments[experiment]
        return experiment if facts.stands_apart else str(facts.overrides)


def middle(length: str) -> float:
    ends = length.split("-")
    return (int(ends[0]) + int(ends[-1])) / 2


def read_scores(folder: Path) -> Scores:
    try:
        about = StudyFacts.model_validate_json((folder / "study.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        raise UserError(f"there are no scores of this release in {folder}. Run `dvc repro` first.") from None
    columns, cells = _columns_by_cell(folder / "items.parquet"), defaultdict(list)
    for facts in about.cells:
        if found := columns.get((facts.experiment, facts.model, facts.task, facts.length, facts.condition)):
            cells[facts.experiment].append(CellScores(facts, found))
    for model in about.models:
        its = [cell for some in cells.values() for cell in some if cell.model == model]
        sizes = {size for cell in its for size in np.unique(cell.columns["prompt_tokens"] / cell.columns["calls"])}
        for cell in its:
            cell.counts_vary = len(sizes) > 1
    probes, attention = (pd.read_parquet(folder / f"{name}.parquet") for name in ("probes", "attention"))
    experiments = [
        ExperimentScores(
            name,
            facts,
            about.models,
            cells[name],
            [cell for cell in about.cells if cell.experiment == name and cell.skipped],
            probes_in(probes[probes["experiment"] == name], apart_by="lengths"),
        )
        for name, facts in about.experiments.items()
    ]
    return Scores(about, experiments, probes, attention)


def _columns_by_cell(items: Path) -> dict[Any, dict[str, NDArray[Any]]]:
    """The file is read in batches, since the answers and the truths of all items may not fit into memory."""
    parts, wanted = defaultdict(list), [*_LABELS, *_NUMBERS, *_TEXTS, "answer", "truth"]
    for batch in pq.ParquetFile(items).iter_batches(20_000, columns=wanted, use_threads=False):
        for labels, rows in batch.to_pandas().groupby(_LABELS, sort=False):
            answer, truth = (pd.to_numeric(rows[name], errors="coerce").astype(float) for name in ("answer", "truth"))
            columns = {name: rows[name].astype(float).to_numpy() for name in _NUMBERS}
            columns |= {name: rows[name].to_numpy(object, na_value=None) for name in _TEXTS}
            parts[labels].append(columns | {"off_by": ((answer - truth) * ((answer - truth).abs() == 1)).to_numpy()})
    return {labels: joined_columns(some) for labels, some in parts.items()}


def joined_columns(parts: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
