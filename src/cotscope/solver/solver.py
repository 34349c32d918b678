"""Run a recipe in production, with the very requests that were measured."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

from cotscope.errors import MODEL, UserError, at, note, unknown
from cotscope.kinds import kind_of
from cotscope.models.own_client import Connection
from cotscope.params.fields import Count, Section, validate
from cotscope.params.sections import Model
from cotscope.parsing.values import coerce, from_json, to_json
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import UNSETTLED
from cotscope.protocols.problem import Call, Problem
from cotscope.session import Session
from cotscope.solver.recipe_files import FrozenPrompter, model_in, read_recipe, task_in
from cotscope.solver.runner import RecipeRunner
from cotscope.solver.solution import DiskList, Progress, Solution
from cotscope.tasks import Item, Task
from cotscope.tasks.loading.own_tasks import TaskLike, task_of
from cotscope.tasks.loading.streams import checked_fields, checked_input, checked_start
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of

_WHOLE = 2**62
_CHUNK_SIZE = 10
# An input that goes whole may be this many times as long as the longest that was measured.
_FAR_PAST = 1.5
_FAILURES = {
    UNSETTLED: "no result took the lead",
    "unparsed": "no reply had a result that could be read",
    "truncated": "the replies were cut off",
    "wrong": "the results were states that cannot exist",
    "refused": "the model refused",
    "too_long": "the prompt overflows the context",
}


class _Shape(Section):
    """The arguments of a solver that say how an input is cut and asked."""

    chunk_size: Count
    votes: Count
    template: str | None = None
    layout: Literal["flat", "numbered"] | None = None


class Solver(RecipeRunner):
    """Solves inputs of any length in chunks. Threads and coroutines may share one, and then share its limits.

    A chunk has 10 elements unless `chunk_size` is given. `votes` is the lead that a value needs.
    For a puzzle, a chunk is that many moves, and the answer is the list of all of them.
    `limits` are the keys of `run` in params.yaml, such as `max_cost`.
    Replies are kept under `folder`, so after a kill the same call goes on where it was.
    With `store=False` nothing is written. `client` is an `openai` client to ask through; `headers` go with each call.

        with Solver.load("reports/recipes/my-model-count.json", max_cost=5) as solver:
            print(solver.solve("abba" * 1000).answer)
    """

    def __init__(
        self,
        task: TaskLike,
        model: Model | Mapping[str, Any],
        *,
        chunk_size: int | None = None,
        votes: int = 1,
        template: str | None = None,
        layout: str | None = None,
        folder: str | Path = ".",
        store: bool = True,
        client: Any = None,
        headers: Mapping[str, str] | None = None,
        **limits: Any,
    ) -> None:
        size = _CHUNK_SIZE if chunk_size is None else chunk_size
        shape = validate(_Shape, {"chunk_size": size, "votes": votes, "template": template, "layout": layout})
        model = validate(Model, model, MODEL)
        self._take_recipe(_prompter(task_of(task, checked=False), shape, model), shape)
        self._open(model, Connection(client, headers), folder, store, limits)
        if chunk_size is not None and self.chunk_size == _WHOLE:
            note(
                f"warning: chunk_size is ignored, and each input is sent whole: {self.task.name} cannot be cut. "
                "Its file needs a `carry`, or its prompt a {{ start }}, through which a chunk is told the state so far."
            )

    @classmethod
    def load(
        cls,
        recipe: str | Path,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        same_model: bool = False,
        task: TaskLike | None = None,
        folder: str | Path = ".",
        store: bool = True,
        client: Any = None,
        headers: Mapping[str, str] | None = None,
        **limits: Any,
    ) -> Self:
        """The solver that a recipe file describes.

        `task` is needed only for a task that words or checks its values with code of its own.
        A recipe that was measured on whole inputs never cuts one, and fails on an input that is far longer than those.
        """
        with at(str(recipe)):
            file = read_recipe(Path(recipe))
            prompter = FrozenPrompter(task_of(task, checked=False) if task else task_in(file), file)
            if prompter.task.name != file.task.get("name"):
                raise UserError(f"is a recipe for {file.task.get('name')}, not for {prompter.task.name}.")
        model = model_in(file, recipe, base_url, api_key_env, same_model)
        solver = cls.__new__(cls)
        solver._take_recipe(prompter, _Shape(chunk_size=file.chunk_size, votes=file.votes), file.whole_up_to)
        solver._open(model, Connection(client, headers), folder, store, limits)
        return solver

    def solve(
        self,
        elements: Any,
        start: Any = None,
        *,
        fields: Mapping[str, Any] | None = None,
        progress: Callable[[Progress], object] | None = None,
    ) -> Solution:
        """Solve one input. Its elements are read as they are needed, and `progress` is called after each chunk.

        `fields` are the other values that the task's prompts name.
        """
        solving = _Solving(self, elements, start, fields, progress)
        for chunk in solving.remaining():
            solving.take(self._background.submit(partial(solving.step, chunk)).result())
        return solving.solution()

    async def asolve(
        self,
        elements: Any,
        start: Any = None,
        *,
        fields: Mapping[str, Any] | None = None,
        progress: Callable[[Progress], object] | None = None,
    ) -> Solution:
        """The same as `solve`, for a caller on an event loop."""
        solving = _Solving(self, elements, start, fields, progress)
        for chunk in solving.remaining():
            solving.take(await self._background.awaited(partial(solving.step, chunk)))
        return solving.solution()

    def check(self, elements: Iterable[Any], start: Any = None, *, fields: Mapping[str, Any] | None = None) -> None:
        """Raise what `solve` would for this input, without asking anything."""
        given = _Solving(self, elements, start, fields, None).given
        # A stream's elements are checked as they are taken.
        deque(given if isinstance(given, Iterator) else (), maxlen=0)

    def _take_recipe(self, prompter: Prompter, shape: _Shape, whole_up_to: int | None = None) -> None:
        kind = kind_of(prompter.task)
        kind.check_solver()
        self.task = prompter.task
        self.votes = shape.votes
        self._whole_up_to = None if kind.is_sure_at_any_length else whole_up_to
        cuts = kind.goes_in_chunks and not self._whole_up_to
        self.chunk_size = shape.chunk_size if cuts else _WHOLE
        self._prompter = prompter


class _Solving:
    """One input on its way through the loop. Where it may, it keeps each chunk on disk, so any length fits."""

    def __init__(
        self,
        solver: Solver,
        elements: Any,
        start: Any,
        fields: Any,
        progress: Callable[[Progress], object] | None,
    ) -> None:
        given = checked_input(solver.task, elements)
        self._failure: str | None = None
        if solver._whole_up_to:
            given, self._failure = _within_reach(solver.task, given, solver._whole_up_to)
        self.given = given
        self._last: Any = None
        start = checked_start(solver.task, given, start)
        item = Item("", given, None, start, fields=checked_fields(solver.task, fields))
        self._problem = Problem(solver._prompter, item, began=time.time())
        self._chain = kind_of(solver.task).chain(self._problem, given, solver.chunk_size, solver.votes)
        self._token_limit = solver._background.session.model.token_limit
        self._progress = progress
        self._so_far = Progress(0, 0, 0.0)
        self._states = DiskList(partial(_state_in, solver.task), on_disk=solver._store)
        self._replies = DiskList(on_disk=solver._store)

    def remaining(self) -> Iterable[Chunk]:
        return () if self._failure else self._chain.remaining()

    async def step(self, chunk: Chunk, session: Session) -> Call:
        """Solve one chunk, on the session's thread."""
        # Keyed by the chunk's place and not by the whole input, so that an appended element re-buys one chunk.
        result = await self._chain.step(session.ask_for(f"chunk-{chunk.number}"), chunk)
        replies = [call.reply for call in self._problem.calls]
        self._problem.calls.clear()
        is_priced = session.budget.price or all(reply.cost is not None for reply in replies)
        cost = (self._so_far.cost or 0.0) + sum(map(session.budget.cost_of, replies)) if is_priced else None
        self._so_far = Progress(self._chain.memory.steps_done(result), self._so_far.calls + len(replies), cost)
        return result

    def take(self, result: Call) -> None:
        """Keep a chunk's result, on the caller's thread."""
        self._states.append(to_json([result.chunk.final, result.reading.value]))
        self._replies.append(result.reply.said)
        self._last = result.reading.value
        if result.reading.failure:
            self._failure = f"{self._chain.memory.place_of(result)} did not settle: {self._reason_for(result)}"
        if self._progress:
            self._progress(self._so_far)

    def solution(self) -> Solution:
        answer = None if self._failure else self._chain.memory.answer(self._last)
        return Solution(answer, self._failure, self._states, self._replies, self._so_far.calls, self._so_far.cost)

    def _reason_for(self, call: Call) -> str:
        failure = call.reading.failure or ""
        if failure == "truncated" and self._token_limit:
            return f"the replies were cut off at the token limit, max_tokens: {self._token_limit}"
        return self._chain.memory.reason_for(call) or _FAILURES[failure]


def _within_reach(task: Task[Any], given: Any, measured: int) -> tuple[Any, str | None]:
    """An input that is to go whole, and the failure if it is too long for that. No more of it is read than must be."""
    most = int(_FAR_PAST * measured)
    given = list(islice(given, most + 1)) if isinstance(given, Iterator) else given
    if task.length(given) <= most:
        return given, None
    return given, (
        f"the input is too long: it has over {most:,} {task.length_unit}s, but this recipe sends an input in one "
        f"call, and was measured on up to {measured:,}. Run `cotscope diagnose` on inputs of this length."
    )


def _state_in(task: Task[Any], text: str) -> Any:
    final, value = from_json(text)
    return None if value is None else coerce(value, task.kind_of_result(final))


def _prompter(task: Task[Any], shape: _Shape, model: Model) -> Prompter:
    templates = (templates_of(task) | derived_templates(task)) if shape.template else {}
    if shape.template and shape.template not in templates:
        raise UserError(unknown("template", shape.template, templates))
    carry = task.carried_between_chunks
    if carry and not carry.answer and shape.votes > 1:
        raise UserError("no two samples word their notes alike, so they cannot be voted on. Use 1.", at="votes")
    template = templates.get(shape.template or "")
    prompter = Prompter(task, template, model.examples, None, shape.layout, model.cover_steps)
    try:
        prompter.prepare()
    except Exception:
        # The prompt's examples are the task's own work. One that cannot do it, or is not to, is asked without them.
        return Prompter(task, template, 0, {"example": ""}, shape.layout)
    return prompter
