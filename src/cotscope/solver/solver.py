"""Run a recipe in production, with the very requests that were measured."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self
from weakref import finalize

from cotscope.core.fields import Count, Section, validate
from cotscope.core.params import Model, Run
from cotscope.core.values import NotOfKind, coerce, from_json, to_json
from cotscope.errors import MODEL, Key, UserError, at, unknown
from cotscope.protocols.problem import Chunk
from cotscope.protocols.recipe import UNSETTLED, Course
from cotscope.solver.background import Desk, Worked
from cotscope.solver.recipe_files import FrozenPrompter, read_recipe, task_in
from cotscope.solver.solution import Progress, Solution, Spool
from cotscope.store.ledger import Spent
from cotscope.tasks import Fold, Task
from cotscope.tasks.from_data import DataTask, can_be_cut, prompter_for
from cotscope.tasks.loading.inputs import as_text, read_value
from cotscope.tasks.loading.own_tasks import TaskLike, task_of
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of

_WHOLE = 2**62
_FAILURES = {
    UNSETTLED: "no result took the lead",
    "unparsed": "no reply had a result that could be read",
    "truncated": "the replies were cut off",
    "wrong": "the results were states that cannot exist",
    "refused": "the model refused",
    "too_long": "the prompt overflows the context",
}


class _Shape(Section):
    chunk_size: Count
    votes: Count
    template: str | None = None
    layout: Literal["flat", "numbered"] | None = None


class Solver:
    """Solves inputs of any length in chunks. Threads and coroutines may share one, and then share its limits.

    `votes` is the lead that a value needs. `limits` are the keys of `run` in params.yaml, such as `max_cost`.
    Replies are kept under `folder`, so after a kill the same call goes on where it was.
    """

    def __init__(
        self,
        task: TaskLike,
        model: Model | Mapping[str, Any],
        *,
        chunk_size: int = 10,
        votes: int = 1,
        template: str | None = None,
        layout: str | None = None,
        folder: str | Path = ".",
        **limits: Any,
    ) -> None:
        shape = validate(_Shape, {"chunk_size": chunk_size, "votes": votes, "template": template, "layout": layout})
        model = validate(Model, model, MODEL)
        self._begin(_prompter(task_of(task, checked=False), shape, model), model, shape, folder, limits)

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
        """`task` is needed only for a task that words or checks its values with code of its own."""
        with at(str(recipe)):
            file = read_recipe(Path(recipe))
            prompter = FrozenPrompter(task_of(task, checked=False) if task else task_in(file), file)
            if prompter.task.name != file.task.get("name"):
                raise UserError(f"is a recipe for {file.task.get('name')}, not for {prompter.task.name}.")
            model = validate(Model, file.model, MODEL)
        if changes := {name: value for name, value in (("base_url", base_url), ("api_key_env", api_key_env)) if value}:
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
        return self._desk.spent

    def solve(
        self, elements: Iterable[Any], start: Any = None, *, progress: Callable[[Progress], object] | None = None
    ) -> Solution:
        """The elements are read as they are needed, on the caller's thread. `progress` is called after each chunk."""
        for state, chunk in (solving := _Solving(self.task, elements, start, self.chunk_size, progress)):
            solving.take(self._desk.work(self._prompter, state, chunk, self.votes).result())
        return solving.solution()

    async def asolve(
        self, elements: Iterable[Any], start: Any = None, *, progress: Callable[[Progress], object] | None = None
    ) -> Solution:
        for state, chunk in (solving := _Solving(self.task, elements, start, self.chunk_size, progress)):
            solving.take(await asyncio.wrap_future(self._desk.work(self._prompter, state, chunk, self.votes)))
        return solving.solution()

    def check(self, elements: Iterable[Any], start: Any = None) -> None:
        """Raise what `solve` would for this input, without asking anything."""
        _start(self.task, start)
        if not sum(1 for _ in _checked(self.task, elements)):
            raise UserError("the input has no elements.")

    def close(self) -> None:
        """Waits for the calls in flight. It happens by itself when the solver is dropped, or the program ends."""
        self._close()

    def _begin(self, prompter: Prompter, model: Model, shape: _Shape, folder: str | Path, limits: Any) -> None:
        run = validate(Run, limits, Key("run"))
        if run.dask:
            raise UserError("dask is for studies; make one with `cotscope init`.")
        self.task, self.votes, self._prompter = prompter.task, shape.votes, prompter
        self.chunk_size = shape.chunk_size if can_be_cut(self.task) else _WHOLE
        self._desk = Desk(model, run, Path(folder).resolve())
        self._close = finalize(self, self._desk.close)


class _Solving:
    """One input on its way."""

    def __init__(
        self,
        task: Task[Any],
        elements: Iterable[Any],
        start: Any,
        size: int,
        progress: Callable[[Progress], object] | None,
    ) -> None:
        self._task, self._progress = task, progress
        self._course = Course(task, _checked(task, elements), _start(task, start), size)
        self._states, self._replies = Spool(self._loaded), Spool()
        self._last: Worked | None = None
        self._so_far = Progress(0, 0, 0.0)

    def __iter__(self) -> Iterator[tuple[Any, Chunk]]:
        return iter(self._course)

    def take(self, worked: Worked) -> None:
        (chunk, _, reading, reply), (_, calls, cost) = worked.settled, self._so_far
        self._course.go_on_from(worked.settled)
        self._states.append(to_json([chunk.final, reading.value]))
        self._replies.append(reply.answer)
        cost = None if cost is None or worked.cost is None else cost + worked.cost
        self._last, self._so_far = worked, Progress(chunk.offset + len(chunk.part), calls + worked.calls, cost)
        if self._progress:
            self._progress(self._so_far)

    def solution(self) -> Solution:
        if self._last is None:
            raise UserError("the input has no elements.")
        (chunk, _, reading, _), failure = self._last.settled, None
        if reading.failure:
            where = f"chunk {chunk.number:,} (elements {chunk.offset + 1:,} to {self._so_far.elements:,})"
            failure = f"{where} did not settle: {_FAILURES[reading.failure]}"
        return Solution(reading.value, failure, self._states, self._replies, *self._so_far[1:])

    def _loaded(self, text: str) -> Any:
        final, value = from_json(text)
        task = self._task
        kind = task.state_kind if isinstance(task, Fold) and not (final or task.carries_answer) else task.kind
        return None if value is None else coerce(value, kind)


def _prompter(task: Task[Any], shape: _Shape, model: Model) -> Prompter:
    templates = (templates_of(task) | derived_templates(task)) if shape.template else {}
    if shape.template and shape.template not in templates:
        raise UserError(unknown("template", shape.template, templates))
    template = templates.get(shape.template or "")
    prompter = prompter_for(task, template, model.examples, None, shape.layout, model.cover_steps)
    try:
        prompter.prepare()
    except Exception:
        # The prompt's examples are the task's own work. One that cannot do it, or is not to, is asked without them.
        return prompter_for(task, template, 0, {"example": ""}, shape.layout)
    return prompter


def _start(task: Task[Any], start: Any) -> Any:
    if not isinstance(task, Fold) or (isinstance(task, DataTask) and not task.takes_a_start):
        if start is not None:
            raise UserError(f"{task.name} takes none.", at="start")
        return None
    if start is None and task.start is None:
        raise UserError(f"{task.name} has one for each input; give it.", at="start")
    with at("start"):
        return task.start if start is None else read_value(start, task.state_kind)


def _checked(task: Task[Any], elements: Iterable[Any]) -> Any:
    if not isinstance(task, Fold):
        with at("input"):
            return read_value(elements if isinstance(elements, str) else list(elements), task.input_kind)
    if isinstance(elements, str) and not task.alphabet:
        raise UserError("the input is one text, but must be its elements: a list, or any other iterable.")
    stream = (_element(task, number, element) for number, element in enumerate(elements, 1))
    # Only a task that works through its input in another order needs all of it at once.
    return stream if type(task).elements is Fold.elements else task.elements(list(stream))


def _element(task: Fold[Any, Any], number: int, element: Any) -> Any:
    try:
        element = as_text(element) if isinstance(task, DataTask) else coerce(element, task.element_kind)
    except (NotOfKind, TypeError) as error:
        raise UserError(f"{error}.", at=f"element {number:,}") from None
    if task.alphabet and element not in task.alphabet:
        raise UserError(
            f"{to_json(element)[:40]} is not one of {', '.join(map(to_json, task.alphabet))}.", at=f"element {number:,}"
        )
    return element
