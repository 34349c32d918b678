"""How a task from a file asks for its answer, reads it and compares it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from cotscope.parsing.numbers import read_with_decimal_commas
from cotscope.parsing.values import Kind, caseless, to_json
from cotscope.replies import Reply
from cotscope.tasks.answer_format import BY_MARKER, AnswerFormat


class OwnAnswers:
    """The keys that say how an answer is read and compared, for both kinds of task that a file can describe."""

    in_own_words = True
    kind: Kind
    answer_format: AnswerFormat = BY_MARKER
    request: Mapping[str, Any] = {}
    tolerance: Decimal | None = None
    decimal_mark: str | None = None
    """`point` or `comma`, where the task's file says how its rows write numbers."""
    case_sensitive = False

    def take_answer_keys(
        self, answer: AnswerFormat, request: Mapping[str, Any], tolerance: object, case_sensitive: bool
    ) -> None:
        self.answer_format, self.answer_format_words, self.request = answer, answer.words, request
        self.tolerance = None if tolerance is None else Decimal(str(tolerance))
        self.case_sensitive = case_sensitive

    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else to_json(value)

    def result_in(self, text: str, kind: Kind) -> Any:
        if self.decimal_mark == "comma":
            return read_with_decimal_commas(self.answer_format.read, text, kind)
        return self.answer_format.read(text, kind)

    def result_of_reply(self, reply: Reply, final: bool) -> Any:
        tool = self.answer_format.tool
        text = reply.arguments_for(tool) if tool else reply.text
        return None if text is None else self.result_in(text, self.kind)

    def counts_as_right(self, value: Any, truth: Any) -> bool:
        if not self.case_sensitive:
            value, truth = caseless(value), caseless(truth)
        return _is_near(value, truth, self.tolerance) if self.tolerance else bool(value == truth)


def _is_near(value: Any, truth: Any, tolerance: Decimal) -> bool:
    """Each number of a list or a record may be off by the tolerance."""
    if isinstance(value, dict) and isinstance(truth, dict):
        return value.keys() == truth.keys() and all(_is_near(value[key], truth[key], tolerance) for key in truth)
    if isinstance(value, list) and isinstance(truth, list):
        return len(value) == len(truth) and all(map(_is_near, value, truth, [tolerance] * len(truth)))
    if {type(value), type(truth)} <= {int, Decimal}:
        return bool(abs(value - truth) <= tolerance)
    return bool(value == truth)
