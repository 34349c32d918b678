"""Run a recipe in production, with the very requests that were measured."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self
from weakref import finalize

from cotscope.core.fields import Count, Section, validate
from cotscope.core.params import Model, Run
from cotscope.core.values import coerce, from_json, to_json
from cotscope.errors import MODEL, Key, UserError, at, note, unknown
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import UNSETTLED
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.recipe import recipe_chain
from cotscope.session import Session
from cotscope.solver.background import BackgroundSession
from cotscope.solver.recipe_files import FrozenPrompter, read_recipe, task_in
from cotscope.solver.solution import DiskList, Progress, Solution
from cotscope.store.ledger import Spent
from cotscope.tasks import Item, Task
from cotscope.tasks.loading.own_tasks import TaskLike, task_of
from cotscope.tasks.loading.streams import checked_input, checked_start
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of

_WHOLE = 2**62
_CHUNK_SIZE = 10
UNREAD = "no reply had a result that could be read"
_FAILURES = {
    UNSETTLED: "no result took the lead",
    "unparsed": UNREAD,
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


class Solver:
    """Solves inputs of any length in chunks. Threads and coroutines may share one, and then share its limits.

    A chunk has 10 elements unless `chunk_size` is given. `votes` is the lead that a value needs.
    `limits` are the keys of `run` in params.yaml, such as `max_cost`.
    Replies are kept under `folder`, so after a kill the same call goes on where it was.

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
        **limits: Any,
    ) -> None:
        size = _CHUNK_SIZE if chunk_size is None else chunk_size
        shape = validate(_Shape, {"chunk_size": size, "votes": votes, "template": template, "layout": layout})
        model = validate(Model, model, MODEL)
        self._begin(_prompter(task_of(task, checked=False), shape, model), model, shape, folder, limits)
        if chunk_size is not None and not self.task.can_be_cut:
            note(
                f"warning: chunk_size is ignored, and each input is sent whole: {self.task.name} cannot be cut. "
                "Its prompt needs a {{ start }}, through which a chunk is told the state so far."
            )

    @classmethod
    def load(
        cls,
        recipe: str | Path,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        task: TaskLike | None = None,
        folder: str | Path = ".",
        **limits: Any,
    ) -> Self:
        """The solver that a recipe file describes.

        `task` is needed only for a task that words or checks its values with code of its own.
        """
        with at(str(recipe)):
            file = read_recipe(Path(recipe))
            prompter = FrozenPrompter(task_of(task, checked=False) if task else task_in(file), file)
            if prompter.task.name != file.task.get("name"):
                raise UserError(f"is a recipe for {file.task.get('name')}, not for {prompter.task.name}.")
            model = validate(Model, file.model, MODEL)
        changes = {name: value for name, value in (("base_url", base_url), ("api_key_env", api_key_env)) if value}
        if changes:
            model = validate(Model, file.model | changes, MODEL)
        solver = cls.__new__(cls)
        solver._begin(prompter, model, _Shape(chunk_size=file.chunk_size, votes=file.votes), folder, limits)
        return solver

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def spent(self) -> Spent:
        """The calls that this solver has bought, and their cost."""
        return self._background.session.budget.spent

    def solve(
        self, elements: Iterable[Any], start: Any = None, *, progress: Callable[[Progress], object] | None = None
    ) -> Solution:
        """Solve one input. Its elements are read as they are needed, and `progress` is called after each chunk."""
        solving = _Solving(self, elements, start, progress)
        for chunk in solving.chain.remaining():
            result = self._background.submit(partial(solving.step, chunk)).result()
            solving.take(result)
        return solving.solution(result)

    async def asolve(
        self, elements: Iterable[Any], start: Any = None, *, progress: Callable[[Progress], object] | None = None
    ) -> Solution:
        """The same as `solve`, for a caller on an event loop."""
        solving = _Solving(self, elements, start, progress)
        for chunk in solving.chain.remaining():
            result = await asyncio.wrap_future(self._background.submit(partial(solving.step, chunk)))
            solving.take(result)
        return solving.solution(result)

    def check(self, elements: Iterable[Any], start: Any = None) -> None:
        """Raise what `solve` would for this input, without asking anything."""
        for _ in _Solving(self, elements, start, None).chain.remaining():
            pass

    def close(self) -> None:
        """Waits for the calls in flight. It happens by itself when the solver is dropped, or the program ends."""
        self._close()

    def _begin(self, prompter: Prompter, model: Model, shape: _Shape, folder: str | Path, limits: Any) -> None:
        run = validate(Run, limits, Key("run"))
        if not isinstance(folder, str | PathLike):
            raise UserError(f"folder must be a path, not {folder!r}. Replies are kept there, so that none is lost.")
        if run.dask:
            raise UserError("dask is for studies; make one with `cotscope init`.")
        self.task = prompter.task
        self.votes = shape.votes
        self.chunk_size = shape.chunk_size if self.task.can_be_cut else _WHOLE
        self._prompter = prompter
        self._background = BackgroundSession(model, run, Path(folder).resolve())
        self._close = finalize(self, self._background.close)


class _Solving:
    """One input on its way through the loop. What it keeps of each chunk goes to disk, so any length fits."""

    def __init__(
        self, solver: Solver, elements: Iterable[Any], start: Any, progress: Callable[[Progress], object] | None
    ) -> None:
        given = checked_input(solver.task, elements)
        self._problem = Problem(solver._prompter, Item("", given, None, checked_start(solver.task, start)))
        self.chain = recipe_chain(self._problem, given, solver.chunk_size, solver.votes)
        self._progress = progress
        self._so_far = Progress(0, 0, 0.0)
        self._states = DiskList(partial(_state_in, solver.task))
        self._replies = DiskList()

    async def step(self, chunk: Chunk, session: Session) -> Call:
        """Solve one chunk, on the session's thread."""
        # Keyed by the chunk's place and not by the whole input, so that an appended element re-buys one chunk.
        result = await self.chain.step(session.ask_for(f"chunk-{chunk.number}"), chunk)
        replies = [call.reply for call in self._problem.calls]
        self._problem.calls.clear()
        is_priced = session.budget.price or all(reply.cost is not None for reply in replies)
        cost = (self._so_far.cost or 0.0) + sum(map(session.budget.cost_of, replies)) if is_priced else None
        self._so_far = Progress(chunk.offset + len(chunk.part), self._so_far.calls + len(replies), cost)
        return result

    def take(self, result: Call) -> None:
        """Keep a chunk's result, on the caller's thread."""
        self._states.append(to_json([result.chunk.final, result.reading.value]))
        self._replies.append(result.reply.answer)
        if self._progress:
            self._progress(self._so_far)

    def solution(self, last: Call) -> Solution:
        chunk, failure = last.chunk, None
        if last.reading.failure:
            where = f"chunk {chunk.number:,} (elements {chunk.offset + 1:,} to {self._so_far.elements:,})"
            failure = f"{where} did not settle: {_FAILURES[last.reading.failure]}"
        return Solution(last.reading.value, failure, self._states, self._replies, self._so_far.calls, self._so_far.cost)


def _state_in(task: Task[Any], text: str) -> Any:
    final, value = from_json(text)
    return None if value is None else coerce(value, task.kind_of_result(final))


def _prompter(task: Task[Any], shape: _Shape, model: Model) -> Prompter:
    templates = (templates_of(task) | derived_templates(task)) if shape.template else {}
    if shape.template and shape.template not in templates:
        raise UserError(unknown("template", shape.template, templates))
    template = templates.get(shape.template or "")
    prompter = Prompter(task, template, model.examples, None, shape.layout, model.cover_steps)
    try:
        prompter.prepare()
    except Exception:
        # The prompt's examples are the task's own work. One that cannot do it, or is not to, is asked without them.
        return Prompter(task, template, 0, {"example": ""}, shape.layout)
    return prompter
