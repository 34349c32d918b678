"""One element's result, as it is written into a worked example and as it is read from a reply."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cotscope.parsing.literals import parse, plain
from cotscope.parsing.non_answers import is_refusal, is_stand_in
from cotscope.parsing.numbers import read_with_decimal_commas
from cotscope.parsing.values import NotOfKind, check_depth, coerce, from_json, to_json
from cotscope.tasks.each_form import WHOLE_RESULT, Each, KindName

KINDS: dict[KindName, type] = {"int": int, "decimal": Decimal, "bool": bool, "text": str, "list": list, "record": dict}
_MARKUP = re.compile(r"(\*\*|`)(.+)\1\.?", re.DOTALL)
_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
_PLACEHOLDERS = ("RESULT", "...", "…")


def on_one_line(value: Any) -> str:
    """Plain text stands as it is. Whatever could be mistaken for something else is written as JSON."""
    is_plain = isinstance(value, str) and value == value.strip() and len(value.splitlines()) == 1
    if is_plain and value != "null" and not value.startswith('"'):
        return value
    # JSON leaves these line breaks as they are.
    return re.sub("[\x85\u2028\u2029]", lambda sign: f"\\u{ord(sign[0]):04x}", to_json(value))


class Results:
    """Reads and checks the results of one `each`. Whatever is no result raises `NotOfKind`."""

    def __init__(self, each: Each, decimal_mark: str | None = None, case_sensitive: bool = False) -> None:
        self._each, self._decimal_mark, self._case_sensitive = each, decimal_mark, case_sensitive
        self._choices: dict[str, list[Any]] = {}
        for choice in each.choices:
            self._choices.setdefault(choice.field, []).append(from_json(choice.value_json))

    @property
    def is_free_text(self) -> bool:
        return self._each.kind == "text" and not self._choices

    def read(self, text: str) -> Any:
        """The result that a model wrote as this text, and nothing else."""
        text = _FENCE.sub("", text.strip())
        marked_up = _MARKUP.fullmatch(text)
        text = marked_up[2].strip() if marked_up else text
        if text.lower() == "null":
            return self.checked(None)
        if self._each.kind == "text":
            return self._text(text)
        if self._each.kind in ("list", "record"):
            return self.checked(data_in(text))
        return self.checked(self.scalar(text, KINDS[self._each.kind]))

    def checked(self, value: Any) -> Any:
        """A value of the right kind, with its fields and its choices spelled as the task spells them."""
        kind = self._each.kind
        if value is None:
            if not self._each.may_be_null:
                raise NotOfKind("null is no result of this task")
            return None
        if kind == "record":
            return self._record(coerce(value, dict))
        return self._chosen(coerce(value, KINDS[kind]), WHOLE_RESULT)

    def scalar(self, text: str, kind: type) -> Any:
        """A number or a truth value that stands alone."""

        def read(written: str, _: Any) -> Any:
            with suppress(NotOfKind):
                return coerce(plain(written).strip('"').removesuffix("."), kind)
            return None

        value = read_with_decimal_commas(read, text, kind) if self._decimal_mark == "comma" else read(text, kind)
        if value is None:
            raise NotOfKind(f"{text[:40]!r} is of another kind")
        return value

    def _text(self, text: str) -> Any:
        if text.startswith('"'):
            with suppress(ValueError):
                return self.checked(from_json(text))
        if self.is_free_text and (not text or text in _PLACEHOLDERS or is_refusal(text) or is_stand_in(text)):
            raise NotOfKind("it stands in the place of a result")
        return self.checked(text)

    def _record(self, given: dict[str, Any]) -> dict[str, Any]:
        if not self._each.fields:
            return given
        values = {str(name).casefold(): value for name, value in given.items()}
        record = {}
        for name, kind in self._each.fields:
            if name.casefold() not in values:
                raise NotOfKind(f'it has no field "{name}"')
            value = values[name.casefold()]
            if value is None and not self._each.may_be_null:
                raise NotOfKind(f'its field "{name}" is null')
            record[name] = None if value is None else self._chosen(coerce(value, KINDS[kind] if kind else Any), name)
        return record

    def _chosen(self, value: Any, field: str) -> Any:
        choices = self._choices.get(field)
        if not choices:
            return value
        if isinstance(value, list):
            return [self._chosen(member, field) for member in value]
        if value in choices:
            return value
        alike = [one for one in choices if isinstance(value, str) and self._loose(str(one)) == self._loose(value)]
        if len(alike) != 1:
            raise NotOfKind(f"{to_json(value)[:40]} is not among the choices")
        return alike[0]

    def _loose(self, choice: str) -> str:
        """Models write `card_arrival` as "Card arrival." too."""
        words = re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", choice.strip(" .'\""))
        return words if self._case_sensitive else words.casefold()


def data_in(text: str) -> Any:
    """A list or a record that makes up the whole text. JSON is tried first, since it keeps the types of the leaves."""
    with suppress(ValueError, RecursionError):
        return check_depth(from_json(text))
    text = plain(text)
    data, end = parse(text)
    if text[end:].strip(" .") or re.search(r"\b(?:null|None)\b|\d,\d", text):
        raise NotOfKind("it is no JSON, and could be read in several ways")
    return data
