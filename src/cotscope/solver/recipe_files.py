"""A recipe as one JSON file. It holds the very prompts that were measured, and neither code nor a key."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from cotscope.errors import MODEL, UserError, at, unknown
from cotscope.kinds import kind_of
from cotscope.kinds.loading import described_task
from cotscope.messages import Message
from cotscope.params.fields import Count, validate
from cotscope.params.model import Model, move_model
from cotscope.tasks import Task
from cotscope.tasks.carry import Finishing
from cotscope.tasks.prompts.prompter import SLOTS, Prompter

FORMAT = 3
"""A recipe that needs no newer keys is still written in an older format, which older releases run too."""
_NOT_FOR_ASKING = {"weights", "dtype", "prefill", "examples", "cover_steps", "same_model"}


def frozen_wording(prompter: Prompter, name: str | None, model: Model, revision: str | None = None) -> dict[str, Any]:
    """All of a recipe file but its chunk size, its votes and what was measured."""
    settings = model.model_dump(include=model.model_fields_set - _NOT_FOR_ASKING)
    if model.engine == "openvino":
        # The recipe runs the weights that were measured, wherever the hub has moved since.
        settings["revision"] = revision
    template = prompter.template and {"name": name, "writes": prompter.template.writes}
    kind = kind_of(prompter.task)
    prompts = {"opening": prompter.opening(), "chunk": prompter.parts(False), "last": prompter.parts(True)}
    if "state" in prompter.task.own_slot_names:
        prompts["finish"] = prompter.parts(True, Finishing())
    return {
        "format": kind.recipe_format(),
        "cotscope": version("cotscope"),
        "model": settings,
        "task": kind.description(),
        "template": template,
        "layout": "numbered" if prompter.numbered else "flat",
        "prompts": prompts,
    }


class _Prompts(BaseModel):
    """The prompts of a recipe. Each is its text and the names of slots in turn."""

    opening: list[Message]
    chunk: list[str]
    last: list[str]
    finish: list[str] = []


class Measured(BaseModel):
    """What the solver reads of a recipe's measurements."""

    length: int
    high: float | None = None
    """The top of the interval of its accuracy."""


class RecipeFile(BaseModel):
    """What the solver reads of a recipe file."""

    model: dict[str, Any]
    task: dict[str, Any]
    layout: Literal["flat", "numbered"]
    prompts: _Prompts
    chunk_size: Count
    votes: Count
    policy: str | None = None
    measured: Measured | None = None


class FrozenPrompter(Prompter):
    """The prompts of a recipe file. An input is only ever put into a slot, so its text is never read as one."""

    def __init__(self, task: Task[Any], recipe: RecipeFile) -> None:
        super().__init__(task, layout=recipe.layout)
        self._prompts = recipe.prompts
        known = [*SLOTS, *task.own_slot_names]
        strange = {*self._prompts.chunk[1::2], *self._prompts.last[1::2], *self._prompts.finish[1::2]} - set(known)
        if strange:
            raise UserError(unknown("slot", min(strange), known), at="prompts")

    def opening(self) -> list[Message]:
        return self._prompts.opening

    def solve(self, state: Any, part: Any, final: bool) -> str:
        parts = self._prompts.last if final else self._prompts.chunk
        parts = self._prompts.finish if isinstance(part, Finishing) else parts
        return "".join(self.slot(text, state, part) if index % 2 else text for index, text in enumerate(parts))


def read_recipe(path: Path) -> RecipeFile:
    if not path.is_file():
        raise UserError("there is no such file.")
    try:
        data = json.loads(path.read_bytes())
        found = data["format"]
        if found > FORMAT:
            raise UserError(
                f"is a recipe of format {found}, but this cotscope knows only up to {FORMAT}. Upgrade cotscope."
            )
        return RecipeFile.model_validate(data)
    except ValidationError as error:
        raise UserError(
            f"is damaged at {'.'.join(map(str, error.errors()[0]['loc']))}. Take it again from reports/recipes/."
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError("is no recipe. Name one of the JSON files in a study's reports/recipes/.") from None


def model_in(
    file: RecipeFile, path: str | Path, base_url: str | None, api_key_env: str | None, same_model: bool
) -> Model:
    """The recipe's model, at another address or with another key where those are given."""
    with at(str(path)):
        validate(Model, file.model, MODEL)
    settings = file.model | {"same_model": same_model}
    move_model(settings, base_url, api_key_env)
    return validate(Model, settings, MODEL)


def task_in(recipe: RecipeFile) -> Task[Any]:
    try:
        task = described_task(recipe.task)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UserError("is damaged at task. Take it again from reports/recipes/.") from None
    if task is None:
        raise UserError(
            f"the task {recipe.task.get('name')} needs its own Python code, which a recipe never holds. "
            "Name its file too: --task FILE, or task= in Python."
        )
    if recipe.measured and recipe.measured.length == 1:
        # It was measured on texts that went as one element, so a long one must not be cut into sentences.
        task.split_into = task.split_into or "lines"
    return task
