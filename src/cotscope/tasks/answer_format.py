"""Where a reply to the user's own prompt holds its answer."""

import re
from contextlib import suppress
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from cotscope.params.fields import Section
from cotscope.parsing.extraction import extract
from cotscope.parsing.json_answers import last_at_path
from cotscope.parsing.literals import plain
from cotscope.parsing.thoughts import answer_text
from cotscope.parsing.values import Kind, check_depth, coerce, from_json, shape_of

RESULT_MARKER = "a result marker such as {Result: …}"


class AnswerFormat(Section):
    """The key `answer` of a task file: a path in a JSON object, a pattern, or with neither our own result marker.

    With `tool`, the answer is in the arguments of the reply's last call of that tool.
    """

    tool: str | None = Field(None, min_length=1)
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

    @property
    def words(self) -> str:
        """Where a reply must hold its answer, for a message that says it does not."""
        if self.tool:
            return f'a call of the tool "{self.tool}"' + (f' with "{self.json_path}"' if self.json_path else "")
        if self.json_path:
            return f'a JSON object with "{self.json_path}"'
        return f"the pattern {self.regex}" if self.regex else RESULT_MARKER

    @property
    def keys(self) -> dict[str, str]:
        """As a task file has them."""
        return self.model_dump(by_alias=True, exclude_none=True)

    def read(self, text: str, kind: Kind) -> Any:
        """The last answer in a reply, or None if that is not of the kind."""
        if not (self.json_path or self.regex or self.tool):
            return extract(text, kind)
        with suppress(ValueError, IndexError, RecursionError):
            if self.regex:
                value = re.findall(self.regex, answer_text(text), re.MULTILINE)[-1]
            else:
                path = re.findall(r"[^.\[\]]+", (self.json_path or "").removeprefix("$"))
                value = last_at_path(answer_text(text), path)
                if value is None:
                    return None
            if isinstance(value, str):
                value = value.strip() if shape_of(kind) == "text" else plain(value).strip()
                value = from_json(value) if shape_of(kind) in ("list", "record") else value
            return coerce(check_depth(value), kind)
        return None


BY_MARKER = AnswerFormat.model_validate({})
