"""Run a recipe in production, with the very requests that were measured."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, Self

from cotscope.errors import MODEL, UserError, at, note, unknown
from cotscope.kinds import kind_of
from cotscope.kinds.loading import TaskLike, task_of
from cotscope.models.own_client import Connection
from cotscope.params.fields import Count, Section, validate
from cotscope.params.model import Model
from cotscope.protocols.recipe import Wording
from cotscope.solver.reach import Reach
from cotscope.solver.recipe_files import FrozenPrompter, Measured, model_in, read_recipe, task_in
from cotscope.solver.runner import RecipeRunner
from cotscope.solver.solution import Progress, Solution
from cotscope.solver.solving import HowToSolve, Solving
from cotscope.tasks import Task
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of

_WHOLE = 2**62
_CHUNK_SIZE = 10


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
    A task file with `each` is solved that way, and `echo` says whether a reply repeats each element.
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
        echo: bool = True,
        folder: str | Path = ".",
        store: bool = True,
        client: Any = None,
        headers: Mapping[str, str] | None = None,
        **limits: Any,
    ) -> None:
        size = _CHUNK_SIZE if chunk_size is None else chunk_size
        shape = validate(_Shape, {"chunk_size": size, "votes": votes, "template": template, "layout": layout})
        model = validate(Model, model, MODEL)
        asked = task_of(task, checked=False)
        if asked.own_each:
            asked = kind_of(asked).asked_in(Wording.of_each(asked.own_each, echo=echo))
        self._take_recipe(_prompter(asked, shape, model), shape)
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
        any_length: bool = False,
        task: TaskLike | None = None,
        folder: str | Path = ".",
        store: bool = True,
        client: Any = None,
        headers: Mapping[str, str] | None = None,
        **limits: Any,
    ) -> Self:
        """The solver that a recipe file describes.

        `task` is needed only for a task whose own code writes or checks its values, such as a puzzle.
        A recipe that was measured on whole inputs never cuts one.
        An input that is too long for what was measured is a failure, unless `any_length` is set.
        """
        with at(str(recipe)):
            file = read_recipe(Path(recipe))
            given = task_of(task, checked=False) if task else None
            if given and given.name != file.task.get("name"):
                raise UserError(f"is a recipe for {file.task.get('name')}, not for {given.name}.")
            # A task file has no code to add, and the recipe may ask it in another way than the file does.
            prompter = FrozenPrompter(given if given and not given.in_own_words else task_in(file), file)
        model = model_in(file, recipe, base_url, api_key_env, same_model)
        solver = cls.__new__(cls)
        solver._take_recipe(prompter, _Shape(chunk_size=file.chunk_size, votes=file.votes), file.measured, any_length)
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
        solving = self._solving(elements, start, fields, progress)
        with closing(solving.steps(self._background.submit)) as steps:
            for step in steps:
                solving.take(step.result())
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
        solving = self._solving(elements, start, fields, progress)
        with closing(solving.steps(self._background.awaited)) as steps:
            for step in steps:
                solving.take(await step)
        return solving.solution()

    def check(self, elements: Iterable[Any], start: Any = None, *, fields: Mapping[str, Any] | None = None) -> None:
        """Raise what `solve` would for this input, without asking anything."""
        given = self._solving(elements, start, fields, None).given
        # A stream's elements are checked as they are taken.
        deque(given if isinstance(given, Iterator) else (), maxlen=0)

    def _take_recipe(
        self, prompter: Prompter, shape: _Shape, measured: Measured | None = None, any_length: bool = False
    ) -> None:
        kind = kind_of(prompter.task)
        kind.check_solver()
        largest = kind.largest_chunk(shape.chunk_size, measured.length if measured else None)
        known = kind.longest_known(measured.length) if measured and not any_length else None
        reach = Reach(prompter.task, measured, known, goes_whole=not largest) if measured and known else None
        self.task, self.votes, self.chunk_size = prompter.task, shape.votes, largest or _WHOLE
        self._recipe = HowToSolve(prompter, self.chunk_size, self.votes, reach)

    def _solving(
        self, elements: Any, start: Any, fields: Any, progress: Callable[[Progress], object] | None
    ) -> Solving:
        return Solving(self._recipe, self._background.session, elements, start, fields, self._store, progress)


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
