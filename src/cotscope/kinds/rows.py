"""Tasks from a task file: the rows are the user's, and so is the prompt, which is sent word for word."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from cotscope.errors import Key, UserError
from cotscope.grading.items import Graded
from cotscope.kinds.base import FileFormat, TaskKind
from cotscope.messages import estimate_tokens
from cotscope.params.sections import Experiment
from cotscope.parsing.rows import Row, column_name
from cotscope.parsing.values import shape_of
from cotscope.protocols import Condition
from cotscope.protocols.problem import Problem
from cotscope.protocols.recipe import Wording
from cotscope.replies import Reading
from cotscope.search.each import EachSearch
from cotscope.search.fix import FixSearch
from cotscope.tasks import Item, Task, Template
from cotscope.tasks.each.task import with_each
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.data_files import input_and_start, load_data_task
from cotscope.tasks.loading.described import describe_data_task, described_data_task
from cotscope.tasks.loading.task_files import TaskFile

# By the shape of the answer: the likeliest kind of result, and way to combine.
_LIKELY_EACH = {
    "number": ("decimal", "sum"),
    "truth": ("bool", "last"),
    "list": ("text", "join"),
    "record": ("record", "{sum: amount, by: name}"),
    "text": ("record", "{sum: amount, by: name, pick: max}"),
}


_OF_FORMAT_2 = {"decimal_mark", "fields", "request", "tolerance", "carry"}
LIST_FILE = FileFormat(TaskFile, load_data_task)


class RowsKind(TaskKind):
    """A list in each row, with its true answer."""

    file_format = LIST_FILE
    replaceable_prompts: Sequence[str] = ("system", "template", "filler", "probe")
    """Those of our prompts that are sent at all."""
    other_prompts = "has its prompt in its own file; change it there"

    def check_experiment(self, experiment: Experiment) -> None:
        name = self.task.name
        if name in experiment.inputs:
            raise UserError(f"{name} has its rows in its own data file; remove this.", at=_key(f"inputs.{name}"))
        for prompt, texts in experiment.prompts.items():
            if prompt not in self.replaceable_prompts and (isinstance(texts, str) or name in texts):
                raise UserError(f"{name} {self.other_prompts}.", at=_key(f"prompts.{prompt}"))

    def check_protocol(self, condition: Condition) -> None:
        name = self.task.name
        if condition.protocol.own_prompts:
            raise UserError(f'"{condition}" needs prompts of ours, but {name} is asked in its own words only.')
        super().check_protocol(condition)
        if condition.protocol.needs_states and self.task.carried_between_chunks:
            raise UserError(f'"{condition}" starts chunks from true states, but the chunks of {name} hand on a carry.')

    def check_size(self, condition: Condition, shortest: int, items: Sequence[Item]) -> None:
        """A row's length may be counted in another unit than its elements."""
        fewest = min((len(item.input) for item in items), default=shortest)
        if condition.chunks > fewest != shortest:
            name = self.task.name
            raise UserError(
                f'"{condition}" needs {condition.chunks} elements, but a row of {name} has {fewest}. Lower N.'
            )
        super().check_size(condition, fewest, items)

    def can_write_examples(self, template: Template) -> bool:
        """The user's own prompt gets none of our examples, so no template lacks anything."""
        return True

    def check_even_chunks(self) -> None:
        raise UserError("a task from data is solved by cotscope.Solver, which also takes its start.")

    def asked_in(self, wording: Wording) -> Task[Any]:
        return with_each(cast(DataTask, self.task), wording.each) if wording.each else super().asked_in(wording)

    def usual_layout(self, template: str | None, examples: int) -> str:
        return "flat"

    def fix_search(self) -> type[FixSearch]:
        return EachSearch if self.task.own_each or self.each_to_add() else FixSearch

    def each_to_add(self) -> str | None:
        if self.task.own_each or not isinstance(self.task, DataTask):
            return None
        kind, combine = _LIKELY_EACH[shape_of(self.task.kind)]
        return f"each:\n  prompt: (what to ask of each element)\n  kind: {kind}\n  combine: {combine}"

    def likely_reply_tokens(self, item: Item, template: Template | None) -> float:
        """With a prompt of the user's own, a model is taken to go through the elements once."""
        return estimate_tokens(self.task.inline(item.input))

    def templates_to_try(self, known: Mapping[str, Template], experiment: Experiment) -> list[str]:
        """The prompt stays as it is, unless the study itself offers more."""
        return list(experiment.templates)

    def layouts_to_try(self, layouts: list[str], usual: str) -> list[str]:
        return [usual]

    def description(self) -> dict[str, Any]:
        return describe_data_task(cast(DataTask, self.task))

    def recipe_format(self) -> int:
        facts = self.description()
        if facts.keys() & {"each", "split"}:
            return 3
        return 2 if facts.keys() & _OF_FORMAT_2 or "tool" in facts["answer"] else 1

    @staticmethod
    def described(facts: dict[str, Any]) -> Task[Any] | None:
        return described_data_task(facts) if facts["from"] == "data" else None

    def input_columns(self) -> list[str]:
        return [*map(column_name, cast(DataTask, self.task).columns.values()), *self.task.row_field_names]

    def input_and_start(self, row: Row) -> tuple[Any, Any]:
        return input_and_start(row, cast(DataTask, self.task))

    def example_row(self) -> str | None:
        """The row has the columns of the task's data, and none of its text."""
        elements, *others = self.input_columns()
        return json.dumps({elements: ["…", "…"]} | dict.fromkeys(others, "…"), ensure_ascii=False)

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        elements = len(problem.item.input) if problem.task.can_be_cut else None
        return replace(super().grade(problem, reading), has_our_prompt=False, elements=elements)


def _key(name: str) -> Key:
    return Key("experiment", name)
