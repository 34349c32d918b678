"""A task from data: the user's own prompt and answer format, and rows that hold the truth. It runs no code."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from cotscope.core.extraction import answer_text, extract
from cotscope.core.fields import Section
from cotscope.core.literals import plain
from cotscope.core.values import JSON, Kind, coerce, from_json, shape_of, to_json
from cotscope.tasks.base import Fold, Task, Template
from cotscope.tasks.items import Item
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.wording import fill, placeholders

# A reply that loops may open a great many.
_MOST_OBJECTS = 2000


class AnswerFormat(Section):
    json_path: str | None = Field(None, alias="json", min_length=1)
    regex: str | None = Field(None, min_length=1)

    @field_validator("regex")
    @classmethod
    def _pattern(cls, pattern: str | None) -> str | None:
        try:
            groups = re.compile(pattern or "").groups
        except re.error as error:
            raise ValueError(f"is no regular expression: {error}.") from None
        if groups > 1:
            raise ValueError("has several groups. Keep one around the answer, and write the others as (?:…).")
        return pattern

    @model_validator(mode="after")
    def _one(self) -> Self:
        if self.json_path and self.regex:
            raise ValueError("has both json and regex; keep one.")
        return self

    def __str__(self) -> str:
        if self.json_path:
            return f'a JSON object with "{self.json_path}"'
        return f"the pattern {self.regex}" if self.regex else "a result marker such as {Result: …}"

    def read(self, text: str, kind: Kind) -> Any:
        """The last answer in a reply, or None if that is not of the kind."""
        if not (self.json_path or self.regex):
            return extract(text, kind)
        found = (
            re.findall(self.regex, answer_text(text), re.MULTILINE) if self.regex else self._at_path(answer_text(text))
        )
        with suppress(ValueError, IndexError, RecursionError):
            if isinstance(value := found[-1], str):
                value = value.strip() if shape_of(kind) == "text" else plain(value).strip()
                value = from_json(value) if shape_of(kind) in ("list", "record") else value
            return coerce(value, kind)
        return None

    def _at_path(self, text: str) -> list[Any]:
        found: list[Any] = []
        end = 0
        for _ in range(_MOST_OBJECTS):
            if (start := text.find("{", end)) < 0:
                return found
            end = start + 1
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                value, end = JSON.raw_decode(text, start)
                for name in re.findall(r"[^.\[\]]+", (self.json_path or "").removeprefix("$")):
                    value = value[int(name)] if isinstance(value, list) else value[name]
                found.append(value)
        return []


class UnknownState(LookupError):
    """The data does not say where this element leads from this state."""


class Event(str):
    """An element. `states` are the true ones before and after it, where the data has them."""

    states: tuple[Any, Any] | None = None


class Row(list[str]):
    """An input, with the start and the truth that the data gives it."""

    start: Any = None
    truth: Any = None


class DataTask(Fold[str, Any]):
    """The model's own answer starts the next chunk. `columns` are those of the input and the start."""

    asks = "the answer"

    def __init__(
        self, name: str, kind: Kind, prompt: str, answer_format: AnswerFormat, columns: Mapping[str, str], start: Any
    ) -> None:
        self.name, self.question, self.answer_format, self.columns, self.start = (
            name,
            prompt,
            answer_format,
            columns,
            start,
        )
        self.kind = self.state_kind = kind
        self.system = ""
        self.rows: list[Item] = []

    @property
    def knows_states(self) -> bool:
        return bool(self.rows) and self.rows[0].input[0].states is not None

    @property
    def takes_a_start(self) -> bool:
        return "start" in placeholders(self.question)

    @property
    def lacks(self) -> list[str]:
        """What cannot be had for this task, and why."""
        lacks = []
        if not self.knows_states:
            lacks.append(
                "The data has no states column, so there are no first wrong steps, no oracle-N and no probes: "
                "they need the true state after each element."
            )
        if not self.takes_a_start:
            lacks.append("The prompt has no {{ start }}, so the input cannot be cut into chunks.")
        return lacks

    def step(self, state: Any, element: str) -> Any:
        states = getattr(element, "states", None)
        if states is None or state != states[0]:
            raise UnknownState(element)
        return states[1]

    def start_of(self, given: list[str]) -> Any:
        return getattr(given, "start", self.start)

    def truth(self, given: list[str]) -> Any:
        return getattr(given, "truth", None)

    def instance(self, rng: Random, length: int) -> list[str]:
        """Only the rows' own lengths exist."""
        return max(self.rows[:50], key=lambda item: len(item.input)).input

    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else to_json(value)

    def inline(self, given: list[str]) -> str:
        return "\n".join(given)

    def layout(self, state: Any, elements: Sequence[str], numbered: bool) -> str:
        return "\n".join(f"{number}. " * numbered + element for number, element in enumerate(elements, 1))

    def result_in(self, text: str, kind: Kind) -> Any:
        return self.answer_format.read(text, kind)


class OwnWords(Prompter):
    """The user's prompt word for word. A template adds one sentence at the end. There are no worked examples."""

    task: DataTask

    def __init__(
        self,
        task: DataTask,
        template: Template | None,
        examples: int = 0,
        overrides: Mapping[str, str] | None = None,
        layout: str | None = None,
        cover_steps: bool = False,
    ) -> None:
        super().__init__(task, template, 0, {"system": task.system, **(overrides or {})}, layout)

    def prepare(self) -> None:
        """It has no examples."""

    def solve(self, state: Any, part: Any, final: bool) -> str:
        text = fill(self.task.question, lambda name: self.slot("input" if name == "list" else name, state, part))
        if self.template is None:
            return text
        return f"{text.rstrip()}\n\n{fill(self.prompts['template'], {'writes': self.template.writes}.get)}"


def prompter_for(
    task: Task[Any],
    template: Template | None,
    examples: int = 0,
    overrides: Mapping[str, str] | None = None,
    layout: str | None = None,
    cover_steps: bool = False,
) -> Prompter:
    kind: Any = OwnWords if isinstance(task, DataTask) else Prompter
    return kind(task, template, examples, overrides, layout, cover_steps)


def can_be_cut(task: Task[Any]) -> bool:
    return task.takes_a_start if isinstance(task, DataTask) else isinstance(task, Fold)
