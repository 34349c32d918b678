"""Tasks that get one result for each element: a list whose results code combines, and rows that are elements."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil
from random import Random
from typing import Any, cast

from cotscope.errors import Key, UserError, at
from cotscope.grading.items import Graded
from cotscope.kinds.base import ANSWER_TOKENS, FileFormat, Input, RowAnswer
from cotscope.kinds.rows import RowsKind
from cotscope.params.sections import Experiment
from cotscope.parsing.rows import Row
from cotscope.parsing.values import to_json
from cotscope.protocols import Condition, Procedure
from cotscope.protocols.chunks import Chunk, chunks_of_size
from cotscope.protocols.loop import Chain
from cotscope.protocols.memories.each import TRIES_ALONE, Combined, KeptByTheModel, RowByRow
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.replies import Ask, Reading, adjusted
from cotscope.scores import Judged, KindWords
from cotscope.search.fix import FixSearch
from cotscope.search.rows import RowsSearch
from cotscope.tasks import Item, Template
from cotscope.tasks.each.lines import Doubt
from cotscope.tasks.each.task import EachTask
from cotscope.tasks.loading.cells import element_in
from cotscope.tasks.loading.each_files import load_element_rows
from cotscope.tasks.loading.task_files import ElementFile


class EachKind(RowsKind):
    """A list in each row, whose results code combines into the answer."""

    def largest_chunk(self, chunk_size: int, longest_measured: int | None) -> int | None:
        """Code combines the results, so a cut changes nothing that the model is asked."""
        return chunk_size

    def chain(self, problem: Problem, given: Iterable[Any], chunk_size: int, votes: int) -> Chain:
        memory = KeptByTheModel if cast(EachTask, problem.task).each.model_keeps_state else Combined
        return Chain(memory(problem), chunks_of_size(given, chunk_size), votes)

    def judged_elements(self, problem: Problem) -> Sequence[Judged]:
        is_control = cast(EachTask, problem.task).each.model_keeps_state
        if problem.item.results is None or is_control or not problem.results:
            return ()
        results = [result for call in problem.results for result in call.reading.value]
        return [self._judged(*one) for one in zip(problem.item.input, results, problem.item.results, strict=True)]

    def _judged(self, element: str, result: Any, truth: Any) -> Judged:
        if isinstance(result, Doubt):
            return Judged(element, None, to_json(truth), right=False)
        return Judged(element, to_json(result), to_json(truth), self.task.counts_as_right(result, truth))


class _GradedRow(Graded):
    """A row that is one element, so that it has no steps in which to go wrong."""

    @property
    def works_through_a_list(self) -> bool:
        return False

    @property
    def failure(self) -> str | None:
        return "misjudged" if super().failure == "wrong_answer" else super().failure


class ElementRowsKind(EachKind):
    """Each row is an element with its own truth. The question is how many rows fit into a call."""

    words = KindWords(
        item="row",
        per_item="a row",
        plain_attempt="One row a call",
        failed="failed row",
        by_element="send {chunk} a call",
        after_each=None,
    )
    file_format = FileFormat(ElementFile, load_element_rows, own_column="element")
    usual_target = None
    searches = ("fix",)

    def check_experiment(self, experiment: Experiment) -> None:
        super().check_experiment(experiment)
        if experiment.search == ["horizon"]:
            raise UserError(
                f"the rows of {self.task.name} are single elements, so it has no horizon. Search for a fix.",
                at=Key("experiment", "search"),
            )

    def check_protocol(self, condition: Condition) -> None:
        if str(condition) != self.usual_condition:
            raise UserError(
                f'"{condition}" works through a list, but the rows of {self.task.name} are single elements. '
                "Use cot for one row a call, and search: [fix] to find how many fit into one."
            )

    def procedure(self, condition: Condition, experiment: Experiment) -> Procedure:
        return self.recipe_procedure(Recipe(Wording(None, "flat"), 1), 1)

    def recipe_procedure(self, recipe: Recipe, length: int) -> Procedure:
        """A row's result comes from the call that it shares with the other rows of its deal."""
        size = recipe.chunk_size or 1

        async def run(problem: Problem, ask: Ask) -> Reading:
            rows = problem.dealt(size) if problem.dealt and size > 1 else [problem.item]
            problem.shared_by = len(rows)
            chunks = [Chunk([row.input[0] for row in rows])]
            chain = Chain(RowByRow(problem, range(len(rows))), chunks, recipe.votes)
            await chain.work_through(adjusted(ask, owner=rows[0].id))
            result = self._own_result(problem)
            return Reading(failure=result.failure) if isinstance(result, Doubt) else Reading(result)

        return Procedure(run, ceil(recipe.votes / size), most_tries=lambda problem: TRIES_ALONE)

    def chain(self, problem: Problem, given: Iterable[Any], chunk_size: int, votes: int) -> Chain:
        """Rows are dealt in a seeded random order, as when they were measured, since files are often sorted."""
        elements = list(given)
        order = Random(0).sample(range(len(elements)), len(elements))
        return Chain(RowByRow(problem, order), chunks_of_size((elements[place] for place in order), chunk_size), votes)

    def likely_reply_tokens(self, item: Item, template: Template | None) -> float:
        return ANSWER_TOKENS

    def fix_search(self) -> type[FixSearch]:
        return RowsSearch

    def measured_chunks(self, problem: Problem) -> Sequence[Call]:
        return ()

    def templates_to_try(self, known: Any, experiment: Experiment) -> list[str]:
        return []

    def evidence(self, lengths: list[int], is_local: bool, baseline: str | None) -> dict[str, Any]:
        return {}

    def longest_known(self, longest_measured: int) -> int | None:
        return None

    def inputs_in(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Input]]:
        """The whole file is one input, so that many of its rows go into one call."""
        elements = []
        for row in rows:
            with at(row.place):
                elements.append(element_in(row, cast(EachTask, self.task).columns.values()))
        yield rows[0], Input(elements, rows=len(rows))

    def answers_by_row(self, answer: Any, failure: str | None, failures: Mapping[int, str]) -> list[RowAnswer]:
        return [(one, failures.get(place)) for place, one in enumerate(answer)]

    def example_row(self) -> str | None:
        return json.dumps(dict.fromkeys(self.input_columns(), "…"), ensure_ascii=False)

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        return _GradedRow(**vars(super().grade(problem, reading)))

    def judged_elements(self, problem: Problem) -> Sequence[Judged]:
        if not problem.results:
            return ()
        return [self._judged(problem.item.input[0], self._own_result(problem), problem.item.truth)]

    def _own_result(self, problem: Problem) -> Any:
        (call,) = problem.results
        return call.reading.value[call.chunk.part.index(problem.item.input[0])]
