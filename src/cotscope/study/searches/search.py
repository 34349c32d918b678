"""What a search of a study is free to try."""

from dataclasses import replace
from typing import Any, NamedTuple

from cotscope.kinds import kind_of
from cotscope.params.model import Model
from cotscope.params.sections import SearchBudget
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.space import Space
from cotscope.search.survival import RightByChance
from cotscope.store.keys import key_of
from cotscope.study.experiments import Design
from cotscope.study.grid import ROWS, Cell, Grid, Shard
from cotscope.tasks.base import Task
from cotscope.tasks.definition import Item
from cotscope.tasks.items import guessable
from cotscope.tasks.prompts.prompter import Prompter

MARGIN = 0.03


class Search(NamedTuple):
    """One model's search on one task of an experiment."""

    grid: Grid
    model: str
    experiment: str
    task: str

    def __str__(self) -> str:
        return f"{self.model} on {self.task}"

    @property
    def design(self) -> Design:
        return self.grid.designs[self.experiment]

    @property
    def definition(self) -> Task[Any]:
        """The task that `task` names."""
        return self.design.tasks[self.task]

    @property
    def items(self) -> list[Item]:
        """The task's own rows, if it has any."""
        return self.grid.rows(self.experiment, self.task)

    @property
    def settings(self) -> Model:
        """The model's, as this experiment overrides them."""
        return self.grid.model_in(self.experiment, self.model)

    @property
    def rows(self) -> int | None:
        return len(self.items) or None

    @property
    def wording(self) -> Wording:
        """The study's own. A model that is given worked examples needs a template for them."""
        correct = self.design.templates[self.task].get("correct")
        shown = Prompter(self.definition, correct, self.settings.examples).examples
        template = "correct" if shown else None
        return self.grid.usual_wording(self.model, self.experiment, self.task, template)

    @property
    def plain(self) -> Recipe:
        """One plain call in that wording."""
        return kind_of(self.definition).plain_recipe(self.wording)

    @property
    def by_chance(self) -> RightByChance:
        return RightByChance(self.definition.state_count, guessable(self.definition, self.items))

    @property
    def budget(self) -> SearchBudget:
        """Its equal share of the experiment's."""
        whole, shares = self.design.params.budget, len(self.design.models) * len(self.design.tasks)
        return SearchBudget(
            max_calls=whole.max_calls and whole.max_calls // shares, max_cost=whole.max_cost and whole.max_cost / shares
        )

    @property
    def margin(self) -> float | None:
        """Where the task's kind has no usual target and the user has set none: how far a recipe may fall behind."""
        has_target = kind_of(self.definition).usual_target or "target" in self.design.params.model_fields_set
        return None if has_target else MARGIN

    def end_key(self, waiting_for: str, budget: object) -> str:
        """Stands in the store for the fact that this budget ended the search while it waited for this reply."""
        return key_of(["search ended", waiting_for, str(budget)])

    def cell(self, recipe: Recipe, length: int | None) -> Cell:
        return Cell(
            self.model, self.experiment, self.task, ROWS if length is None else str(length), str(recipe), recipe
        )

    def space(self, layouts: list[str]) -> Space:
        design, task, rows = self.design, self.definition, self.items
        kind = kind_of(task)
        names = [None, *kind.templates_to_try(design.templates[self.task], design.params)]
        layouts = kind.layouts_to_try(layouts, self.wording.layout)
        if "template" in design.params.keep:
            names = [self.wording.template]
        wordings = [self.wording, *(Wording(name, layout) for name in names for layout in layouts)]
        # Wordings that a study's own prompts make alike are tried once.
        prompts = {str(self._sample(wording)): wording for wording in reversed(wordings)}
        distinct = [wording for wording in dict.fromkeys(wordings) if wording in prompts.values()]
        if task.can_take_a_carry:
            notes = task.with_carry(None).carried_between_chunks
            distinct = [wording._replace(carry=notes) for wording in distinct]
        # Chunks are counted in elements, whatever a row's length is counted in.
        lengths = [task.length(task.in_working_order(row.input)) for row in rows]
        length = max(lengths or [group.span.max for group in design.groups.values() if group.task is task])
        params, chunked = design.params, kind.goes_in_chunks or task.can_take_a_carry
        space = Space(
            length, params.target, distinct, chunked, self.rows, params.max_chunk, task.carried_between_chunks
        )
        model = self.settings
        samples_differ = model.sample_temperature != 0 and model.extra_body.get("seed") is None
        own = [str(one) for one in (*design.conditions, design.baseline) if one and one.protocol.ships]
        listed = kind.listed_recipes(distinct, length, rows, own, params)
        return replace(space, samples_differ=samples_differ, listed=listed, each=task.own_each, margin=self.margin)

    def _sample(self, wording: Wording) -> object:
        problem = next(self.grid.problems(Shard(self.cell(Recipe(wording), None if self.rows else 3), 0, 1)))
        return problem.prompter.chat(problem.item.start, problem.whole.part)


def searches_of(grid: Grid, model: str) -> list[Search]:
    designs = [
        (name, design) for name, design in grid.designs.items() if design.params.search and model in design.models
    ]
    return [Search(grid, model, name, task) for name, design in designs for task in design.tasks]
