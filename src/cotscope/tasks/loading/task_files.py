"""The keys of a task's YAML file, checked before any row is read."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from cotscope.errors import UserError, at, unknown
from cotscope.params.fields import Amount, Names, Section, Slug, listed
from cotscope.params.model import RequestFields
from cotscope.parsing.rows import column_name
from cotscope.tasks.answer_format import BY_MARKER, AnswerFormat
from cotscope.tasks.carry import NOTES, Carry, carry_of, notes_for
from cotscope.tasks.each.keys import EachKeys
from cotscope.tasks.each_form import KindName
from cotscope.tasks.texts import Split
from cotscope.tasks.wording import check_own_prompt, placeholders

SUFFIXES = (".yaml", ".yml")
_OUR_PLACEHOLDERS = ("list", "start", "state", "input")


class DataKeys(Section):
    """The keys that every task file has."""

    name: Slug
    data: str
    decimal_mark: Literal["point", "comma"] | None = None
    tolerance: Amount | None = None
    case_sensitive: bool = False

    def check(self) -> None:
        if self.name == "default":
            raise UserError('"default" stands for all tasks in params.yaml. Choose another.', at="name")


class FileKeys(DataKeys):
    """The keys of a task that asks one question of each row."""

    kind: KindName
    answer: AnswerFormat = BY_MARKER
    request: RequestFields = {}

    def check(self) -> None:
        super().check()
        if self.tolerance is not None and self.kind in ("bool", "text"):
            raise UserError(f"applies to numbers, but `kind` is {self.kind}. Remove it.", at="tolerance")
        if self.answer.tool:
            self._check_tool(self.answer.tool)

    def _check_tool(self, name: str) -> None:
        tools: Any = self.request.get("tools", [])
        try:
            offered = [tool["function"]["name"] for tool in tools]
        except (KeyError, TypeError):
            form = "{type: function, function: {name: …, parameters: …}}"
            raise UserError(f"must be a list of tools, each as {form}.", at="request.tools") from None
        # The model's `extra_body` may offer the tools instead.
        if offered and name not in offered:
            raise UserError(unknown("tool", name, offered), at="answer.tool")
        if not (self.answer.json_path or self.answer.regex or self.kind == "record"):
            raise UserError("needs `json` beside it: the argument that holds the answer.", at="answer.tool")


class Columns(Section):
    """The columns of the data that a task reads. `start` may also be a constant."""

    input: str = "input"
    truth: str = "truth"
    start: Any = None
    states: str | None = None
    results: str | None = None
    fields: Annotated[list[str], BeforeValidator(listed)] = []
    length: str | None = None


class TaskFile(FileKeys):
    """The file of a task whose input is a list."""

    columns: Columns = Columns()
    prompt: str
    system: str = ""
    carry: Any = None
    each: EachKeys | None = None
    split: Split | None = None

    @property
    def field_names(self) -> list[str]:
        return list(map(column_name, self.columns.fields))

    @property
    def placeholder_names(self) -> list[str]:
        """What the prompts of a carry or an `each` may name."""
        return [*self.field_names, *(["start"] if self.columns.start is not None else [])]

    def check(self) -> None:
        super().check()
        if self.columns.results and not self.each:
            raise UserError("are the true results for an `each`. Add one, or remove this.", at="columns.results")
        with at("columns.fields"):
            self._check_fields()
        with at("prompt"):
            self._check_prompt()
        if self.columns.length and self.columns.states:
            raise UserError("with `states`, the length is the number of elements. Remove one.", at="columns.length")
        self.own_carry()

    def own_carry(self) -> Carry | None:
        if self.carry is None:
            return None
        if str(self.carry).lower() == NOTES:
            return notes_for(self.prompt)
        with at("carry"):
            return carry_of(self.carry, self.placeholder_names)

    def _check_fields(self) -> None:
        for name in self.field_names:
            if name in _OUR_PLACEHOLDERS or not re.fullmatch(r"[\w.]+", name):
                raise UserError(f'"{name}" cannot stand between {{{{ and }}}} in a prompt. Rename that column.')
            if name == column_name(self.columns.truth):
                raise UserError(f'"{name}" holds the truth, which the model must not see. Remove it.')

    def _check_prompt(self) -> None:
        try:
            check_own_prompt(self.prompt, needed=["list"], allowed=["start", *self.field_names])
        except UserError as error:
            hint = " To name another column, list it under `columns.fields`." if "unknown" in str(error) else ""
            raise UserError(f"{error}{hint}") from None
        has_start = "start" in map(str.lower, placeholders(self.prompt))
        if has_start and self.columns.start is None:
            raise UserError("holds {{ start }}, but `columns` has no start. Name its column, or give a constant.")
        if not has_start and self.columns.start is not None:
            raise UserError(
                "must hold {{ start }}, or the model would see neither the start nor what a chunk hands on."
            )


class ConversationColumns(Section):
    """The columns of recorded conversations. Without a `question`, that is a transcript's last user message."""

    messages: str
    question: str | None = None
    truth: str = "truth"


class ConversationFile(FileKeys):
    """The file of a task whose input is a transcript."""

    columns: ConversationColumns
    compact: str | None = None

    def check(self) -> None:
        super().check()
        if self.compact is not None:
            with at("compact"):
                check_own_prompt(self.compact, needed=["summary", "messages"], allowed=[])


class ElementColumns(Section):
    """The columns of rows that are elements. Several columns make one element that is a record."""

    element: Names
    truth: str = "truth"


class ElementFile(DataKeys):
    """The file of a task whose rows are elements, each with a truth of its own."""

    columns: ElementColumns
    each: EachKeys
    system: str = ""

    def check(self) -> None:
        super().check()
        if self.each.combine or self.each.pick or self.each.finish:
            raise UserError(
                "with `columns.element`, each row has its own answer and nothing is combined. Remove `combine`, `pick` "
                "and `finish`, or give each row a list under `columns.input`.",
                at="each",
            )
        if column_name(self.columns.truth) in map(column_name, self.columns.element):
            raise UserError("holds the truth, which the model must not see. Remove that.", at="columns.element")
