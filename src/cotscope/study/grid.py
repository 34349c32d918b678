"""Experiments, cut into shards of problems."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import lru_cache, partial
from typing import NamedTuple

from cotscope.errors import at
from cotscope.kinds import kind_of
from cotscope.params.model import Model
from cotscope.params.sections import MAX_LENGTH, RIVAL, Probe, Span
from cotscope.probes.passes import Pass, passes_in_views, whole_pass
from cotscope.probes.questions import PROBE, probing
from cotscope.probes.rivals import rivals_of
from cotscope.protocols import Procedure, parse_condition
from cotscope.protocols.problem import Problem
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.replies import adjusted
from cotscope.study.datasets import BLOCK, Datasets, draw_block
from cotscope.study.experiments import Design, Group
from cotscope.tasks import Item, Template
from cotscope.tasks.items import draw_item, shuffled
from cotscope.tasks.own_code import blaming, source_of
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter

ROWS = "rows"


class Cell(NamedTuple):
    """One model on one task and length, under one condition of an experiment."""

    model: str
    experiment: str
    task: str
    length: str
    condition: str
    recipe: Recipe | None = None
    """For a cell of a search, whose items are drawn as they are needed; or, at the length `ROWS`, are the task's own.
    """


class Shard(NamedTuple):
    """A block of a cell's items."""

    cell: Cell
    start: int
    stop: int

    def __str__(self) -> str:
        cell = self.cell
        return f"{cell.model} {cell.task} L={cell.length} {cell.condition} items {self.start}-{self.stop - 1}"


class Grid:
    """The cells of some experiments. Items are read from `datasets` where that is given, and otherwise drawn."""

    def __init__(
        self, designs: Mapping[str, Design], models: Mapping[str, Model], seed: int, datasets: Datasets | None = None
    ) -> None:
        self.designs = designs
        self.models = models
        self._seed = seed
        self._datasets = datasets
        self._rows: dict[tuple[str, str], list[Item]] = {}
        self._block = lru_cache(maxsize=16)(self._read_block)
        self._prompter = lru_cache(maxsize=None)(self._make_prompter)

    def cells(self, model: str, inside: bool = False) -> Iterator[Cell]:
        """Those that are asked of the model, or with `inside` those that are measured on its weights."""
        for slug, design in self.designs.items():
            probed = design.params.probe and design.params.probe.inside == inside
            for (task, length), group in design.groups.items() if model in design.models else ():
                for condition in [] if inside else design.conditions_for(model, group):
                    yield Cell(model, slug, task, length, str(condition))
                if probed:
                    yield Cell(model, slug, task, length, PROBE)

    def model_in(self, experiment: str, model: str) -> Model:
        """The model with the settings that this experiment overrides."""
        return self.designs[experiment].params.applied_to(self.models[model])

    def group(self, cell: Cell) -> Group:
        return self.designs[cell.experiment].groups[cell.task, cell.length]

    def size(self, cell: Cell) -> int:
        """How many of its group's items a cell has. They are the first ones."""
        size = self.group(cell).size
        return min(size, self.designs[cell.experiment].scope(cell.condition).items or size)

    def shards(self, model: str, inside: bool = False) -> list[Shard]:
        """The conditions of one block follow each other, since they share items and some replies."""
        shards = [
            Shard(cell, start, min(start + BLOCK, size))
            for cell in self.cells(model, inside)
            for size in [self.size(cell)]
            for start in range(0, size, BLOCK)
        ]
        groups = {group: rank for rank, group in enumerate(dict.fromkeys(shard.cell[:4] for shard in shards))}
        return sorted(shards, key=lambda shard: (groups[shard.cell[:4]], shard.start))

    def weights_to_measure(self, model: str) -> list[tuple[Model, list[Shard]]]:
        """The shards of probes from the weights, apart for each type that the weights are run in."""
        by_dtype: dict[str | None, tuple[Model, list[Shard]]] = {}
        for shard in self.shards(model, inside=True):
            settings = self.model_in(shard.cell.experiment, model)
            by_dtype.setdefault(settings.dtype, (settings, []))[1].append(shard)
        return list(by_dtype.values())

    def locate(self, model: str, item_id: str) -> Iterator[Shard]:
        """Shards of just this item, one for each cell that has it."""
        number = item_id.rpartition("-")[2]
        for cell in self.cells(model):
            size = self.size(cell)
            drawn = [int(number)] if number.isdecimal() and int(number) < size else []
            for index in range(size) if self.group(cell).given else drawn:
                if item_id.startswith(cell.task) and self._item(cell, index).id == item_id:
                    yield Shard(cell, index, index + 1)

    def procedure(self, cell: Cell) -> Procedure:
        """What runs one item of this cell, under the experiment's token limit if it has one."""
        procedure, limit = self._procedure(cell), self.designs[cell.experiment].params.max_tokens
        if not limit:
            return procedure
        return procedure._replace(run=lambda problem, ask: procedure.run(problem, adjusted(ask, token_limit=limit)))

    def _procedure(self, cell: Cell) -> Procedure:
        design = self.designs[cell.experiment]
        kind = kind_of(self.prompter(cell).task)
        if cell.recipe and not cell.recipe.condition:
            return kind.recipe_procedure(cell.recipe, MAX_LENGTH if cell.length == ROWS else int(cell.length))
        if cell.condition == PROBE:
            model, longest = self.models[cell.model], self.group(cell).span.max
            return probing(self.probe(cell), self.prompter(cell), longest, model.prefills, model.is_local)
        return kind.procedure(design.condition(cell.condition), design.params)

    def probe(self, cell: Cell) -> Probe:
        probe = self.designs[cell.experiment].params.probe
        if probe is None:
            raise TypeError(f"{cell.experiment} has no probes")
        return probe

    def prompter(self, cell: Cell) -> Prompter:
        return self._prompter(cell.model, cell.experiment, cell.task, self.wording(cell))

    def wording(self, cell: Cell) -> Wording:
        if cell.recipe:
            return cell.recipe.wording
        template = (self.probe(cell) if cell.condition == PROBE else parse_condition(cell.condition)).template
        return self.usual_wording(cell.model, cell.experiment, cell.task, template)

    def usual_wording(self, model: str, experiment: str, task: str, template: str | None) -> Wording:
        """The experiment's layout, or else the task's usual one."""
        design = self.designs[experiment]
        usual = kind_of(design.tasks[task]).usual_layout(template, self.model_in(experiment, model).examples)
        return Wording(template, design.params.layout or usual)

    def rows(self, experiment: str, task: str) -> list[Item]:
        """The task's own items, if it has any, in an order that has nothing to do with their file's."""
        if (experiment, task) not in self._rows:
            design = self.designs[experiment]
            given = [item for group in design.groups.values() if group.task.name == task for item in group.given or ()]
            self._rows[experiment, task] = shuffled(design.tasks[task].items_from_data or given, self._seed)
        return self._rows[experiment, task]

    def problems(self, shard: Shard, template: str | None = None) -> Iterator[Problem]:
        """A shard's items with their prompts. `template` takes the place of the cell's own."""
        cell = shard.cell
        wording = self.wording(cell)._replace(template=template) if template else self.wording(cell)
        prompter = self._prompter(cell.model, cell.experiment, cell.task, wording)
        tokens = self.designs[cell.experiment].tokens_per_element(cell.model, cell.task)
        for index in range(shard.start, shard.stop):
            partner = partial(self._partner, cell, prompter, index, tokens)
            item = self._item(cell, index)
            dealt = partial(self._dealt, cell, index)
            # Conditions share an item, and a careless `step` may change its start in place.
            yield Problem(prompter, item._replace(start=deepcopy(item.start)), partner, tokens, dealt)

    def passes(self, shard: Shard) -> Iterator[Pass]:
        """The passes through a model's weights that a shard of `inside` probes needs."""
        cell, probe = shard.cell, self.probe(shard.cell)
        yield from passes_in_views(self.problems(shard), probe)
        design = self.designs[cell.experiment]
        for name in rivals_of(probe, design.tasks[cell.task], design.templates[cell.task]):
            yield from (whole_pass(problem, RIVAL + name) for problem in self.problems(shard, name))

    def _partner(self, cell: Cell, prompter: Prompter, index: int, tokens: float | None) -> Problem:
        """Items are paired in their order: the first with the second, and so on."""
        group = self.group(cell)
        other = index - 1 if index % 2 else index + 1
        if other < group.size:
            item = self._item(cell, other)
        elif group.given:
            item = self._item(cell, index - 1)
        else:
            # The odd one out gets the partner that it will have when `items` is raised.
            item = draw_item(group.task, self._seed, group.span, other)
        return Problem(prompter, item, None, tokens)

    def _dealt(self, cell: Cell, index: int, size: int) -> list[Item]:
        """The task's own rows are already in a random order, so each run of them makes a call."""
        first = index - index % size
        return self.rows(cell.experiment, cell.task)[first : first + size]

    def _item(self, cell: Cell, index: int) -> Item:
        if cell.length == ROWS:
            return self.rows(cell.experiment, cell.task)[index]
        if cell.recipe:
            task = self.designs[cell.experiment].tasks[cell.task]
            with at(f"task {task.name}"), blaming(source_of(task)):
                return draw_item(task, self._seed, Span(min=int(cell.length), max=int(cell.length)), index)
        return self._block(cell.experiment, cell.task, cell.length, index // BLOCK)[index % BLOCK]

    def _read_block(self, experiment: str, task: str, length: str, block: int) -> list[Item]:
        group = self.designs[experiment].groups[task, length]
        if self._datasets and not group.task.items_from_data:
            return self._datasets.block(experiment, group, block)
        return draw_block(group, self._seed, block)

    def _make_prompter(self, model: str, experiment: str, name: str, wording: Wording) -> Prompter:
        design, template = self.designs[experiment], Template(wording.writes) if wording.writes else None
        if wording.template and not template:
            template = (derived_templates(design.tasks[name]) | design.templates[name])[wording.template]
        asked, task = self.model_in(experiment, model), design.tasks[name]
        task = kind_of(task).asked_in(wording)
        return Prompter(task, template, asked.examples, design.prompts(name), wording.layout, asked.cover_steps)
