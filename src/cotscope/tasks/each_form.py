"""An `each` as plain data: what is asked of every element, and in what form."""

from typing import Literal

from pydantic import BaseModel

KindName = Literal["int", "decimal", "bool", "text", "list", "record"]
Operation = Literal["sum", "count", "mean", "min", "max", "last", "join"]
WHOLE_RESULT = ""
"""Stands in the place of a field's name, where a result is no record."""


class Combine(BaseModel, frozen=True):
    """How code turns the results into one value. `field` and `by` name fields of results that are records."""

    operation: Operation
    field: str | None = None
    by: str | None = None
    pick: Literal["max", "min"] | None = None


class Choice(BaseModel, frozen=True):
    """One value that a result, or a field of it, may have."""

    value_json: str
    meaning: str = ""
    field: str = WHOLE_RESULT


class Example(BaseModel, frozen=True):
    """An element with its true result."""

    element: str
    result_json: str


class Instructions(BaseModel, frozen=True):
    """Our own sentences on the form of a reply, for a call of one element and for a call of several."""

    one: str
    several: str


class Each(BaseModel, frozen=True):
    """What is asked of each element. A search varies the last four fields, and a recipe stores them all."""

    prompt: str
    kind: KindName
    fields: tuple[tuple[str, KindName | None], ...] = ()
    """Those that a record must have, each with its kind where that is known."""
    choices: tuple[Choice, ...] = ()
    may_be_null: bool = False
    combine: Combine | None = None
    """None where each row of the data is an element with a truth of its own."""
    finish: str | None = None
    instructions: Instructions | None = None
    """Those that were measured. Only a recipe sets them."""
    name: str = "each"
    examples: tuple[Example, ...] = ()
    echo: bool = False
    """Whether a line repeats its element before its result, which shows when lines have shifted."""
    model_keeps_state: bool = False
    """For the control, in which the model writes the running state after every result."""

    def __str__(self) -> str:
        parts = [self.name, f"{len(self.examples)} example{'s' * (len(self.examples) != 1)}"]
        if self.echo:
            parts.append("echo")
        if self.model_keeps_state:
            parts.append("the model keeps the state")
        return ", ".join(parts)
