"""Where a reply to the user's own prompt holds its answer."""

import re
from contextlib import suppress
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from cotscope.core.extraction import answer_text, extract
from cotscope.core.fields import Section
from cotscope.core.json_answers import last_at_path
from cotscope.core.literals import plain
from cotscope.core.values import Kind, coerce, from_json, shape_of


class AnswerFormat(Section):
    """The key `answer` of a task file: a path in a JSON object, a pattern, or with neither our own result marker."""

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

    def read(self, text: str, kind: Kind) -> Any:
        """The last answer in a reply, or None if that is not of the kind."""
        if not (self.json_path or self.regex):
            return extract(text, kind)
        with suppress(ValueError, IndexError, RecursionError):
            if self.regex:
                value = re.findall(self.regex, answer_text(text), re.MULTILINE)[-1]
            else:
                path = re.findall(r"[^.\[\]]+", (self.json_path or "").removeprefix("$"))
                value = last_at_path(answer_text(text), path)
            if isinstance(value, str):
                value = value.strip() if shape_of(kind) == "text" else plain(value).strip()
                value = from_json(value) if shape_of(kind) in ("list", "record") else value
            return coerce(value, kind)
        return None
