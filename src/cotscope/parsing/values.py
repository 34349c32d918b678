"""States, inputs and answers as typed values and as JSON text.

A kind is a type: int, bool, Decimal, float, str, a list of a kind, or a record (a dataclass, NamedTuple, TypedDict or
pydantic model). Numbers never pass through a float unless the kind is float.
"""

import json
import re
import types
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

Kind = Any

# Python refuses to convert longer integers to and from text.
MAX_DIGITS = 4000
NUMBER = r"[-+]?[$€£]?[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?"
_NUMBER = re.compile(NUMBER, re.ASCII)
_NOT_DIGITS = str.maketrans("", "", ",$€£")
_encode = json.JSONEncoder(ensure_ascii=False).encode
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}


MAX_DEPTH = 50


class NotOfKind(ValueError):
    """The data is no value of the kind asked for."""


@cache
def fields_of(kind: Kind) -> dict[str, Kind]:
    """The fields of a record type; none for any other kind."""
    if get_origin(kind) or not isinstance(kind, type):
        return {}
    if hasattr(kind, "model_fields"):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    return {name: hint for name, hint in get_type_hints(kind).items() if get_origin(hint) is not ClassVar}


@cache
def shape_of(kind: Kind) -> str:
    base = _base(kind)
    if base is dict or fields_of(kind):
        return "record"
    if base in (list, tuple):
        return "list"
    return "number" if kind in (int, Decimal, float) else "truth" if kind is bool else "text"


def coerce(data: Any, kind: Kind) -> Any:
    """Turn parsed JSON, or the words of a reply, into a value of the kind."""
    if kind is Any:
        return data
    if kind in (int, Decimal, float):
        return _number(data, kind)
    if kind is str and isinstance(data, str):
        return data
    if kind is bool and str(data).lower() in _TRUTHS:
        return _TRUTHS[str(data).lower()]
    base, arguments = _base(kind), get_args(kind)
    if base in (list, tuple) and isinstance(data, list | tuple):
        if base is list and arguments in ((int,), (str,)) and set(map(type, data)) == set(arguments):
            return list(data)
        if base is list or not arguments or arguments[-1] is ...:
            arguments = (arguments[0] if arguments else Any,) * len(data)
        if len(arguments) == len(data):
            return base(map(coerce, data, arguments))
    elif base is dict and isinstance(data, Mapping):
        keys, values = arguments or (Any, Any)
        return {coerce(key, keys): coerce(value, values) for key, value in data.items()}
    elif base is Literal:
        for choice in arguments:
            if str(choice) == str(data):
                return choice
    elif base in (Union, types.UnionType):
        return _either(data, arguments)
    elif fields_of(kind) and (given := as_record(data)) is not None:
        return _record(given, kind)
    raise NotOfKind(f"{str(data)[:40]!r} is not {describe(kind)}")


def check_depth(data: Any) -> Any:
    """Parsed JSON, unless it is nested so deeply that walking through it could overflow the stack."""
    level = [data]
    for _ in range(MAX_DEPTH):
        nested = [one for one in level if isinstance(one, list | dict)]
        if not nested:
            return data
        level = [member for one in nested for member in (one.values() if isinstance(one, dict) else one)]
    raise NotOfKind(f"is nested more than {MAX_DEPTH} deep")


def equal_but_for_case(one: Any, other: Any) -> bool:
    """Whether two values are equal once the letter case of all their texts is ignored."""
    return bool(one == other or (type(one) is not int and caseless(one) == caseless(other)))


def caseless(value: Any) -> Any:
    """The value with all its texts in one letter case, as it is compared."""
    if isinstance(value, str):
        return value.casefold()
    if isinstance(value, list | tuple):
        return list(map(caseless, value))
    record = as_record(value)
    if record is None:
        return value
    folded = {caseless(key): caseless(field) for key, field in record.items()}
    return folded if len(folded) == len(record) else record


def _base(kind: Kind) -> Kind:
    return get_origin(kind) or kind


def _number(data: Any, kind: Kind) -> Any:
    if type(data) is kind is int:
        return data
    if kind is int and isinstance(data, str) and data.isascii() and data.isdecimal() and len(data) <= MAX_DIGITS:
        return int(data)
    if isinstance(data, str) and _NUMBER.fullmatch(data) and len(data) <= MAX_DIGITS:
        data = data.translate(_NOT_DIGITS)
    elif isinstance(data, bool) or not isinstance(data, int | float | Decimal):
        raise NotOfKind(f"{str(data)[:40]!r} is not {describe(kind)}")
    try:
        number = Decimal(str(data))
    except ArithmeticError:
        raise NotOfKind(f"{data[:40]!r} is not {describe(kind)}") from None
    if not number.is_finite() or abs(number.adjusted()) > MAX_DIGITS or (kind is int and number != int(number)):
        raise NotOfKind(f"{str(data)[:40]} is not {describe(kind)}")
    return kind(number)


def _either(data: Any, kinds: tuple[Kind, ...]) -> Any:
    if type(None) in kinds and str(data).lower() in ("none", "null"):
        return None
    # Where "no" may be a word, it is one.
    is_word = str(data).lower() in ("yes", "no")
    for kind in sorted(kinds, key=lambda kind: is_word and kind is bool):
        try:
            return coerce(data, kind)
        except NotOfKind:
            continue
    raise NotOfKind(f"{str(data)[:40]!r} is not {' or '.join(map(describe, kinds))}")


def _record(data: Mapping[str, Any], kind: Kind) -> Any:
    fields = fields_of(kind)
    given = {str(name).lower().replace(" ", "_"): value for name, value in data.items()}
    if given.keys() != {name.lower() for name in fields}:
        raise NotOfKind(f"a record with {', '.join(given) or 'no fields'} is not {describe(kind)}")
    values = {name: coerce(given[name.lower()], hint) for name, hint in fields.items()}
    try:
        return kind(**values)
    except ValueError as error:
        raise NotOfKind(str(error)) from None


def as_record(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list):
        return None
    kind: Kind = type(value)
    return {name: getattr(value, name) for name in fields_of(kind)} or None


def with_fields(record: Any, changes: Mapping[str, Any], kind: Kind) -> Any:
    """A new record of the kind, with these fields changed."""
    return coerce({**(as_record(record) or {}), **changes}, kind)


def changed_fields(before: Any, after: Any) -> list[str]:
    """The fields in which two records differ. Other values have none."""
    old, new = as_record(before) or {}, as_record(after) or {}
    return [name for name, value in new.items() if name not in old or old[name] != value]


def describe(kind: Kind) -> str:
    fields = fields_of(kind)
    if fields:
        return f"a record with {', '.join(fields)}"
    if _base(kind) is Literal:
        return f"one of {', '.join(map(str, get_args(kind)))}"
    names = {"record": "a record", "list": "a list", "number": "a number", "truth": "True or False", "text": "text"}
    return "a whole number" if kind is int else names[shape_of(kind)]


def to_json(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return _encode(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    record = as_record(value)
    if record is not None:
        return "{" + ", ".join(f"{to_json(str(name))}: {to_json(field)}" for name, field in record.items()) + "}"
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str, int}:
            return _encode(value)
        return "[" + ", ".join(map(to_json, value)) + "]"
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError:
        raise NotOfKind(f"{text[:40]} is too large or too small a number") from None


JSON = json.JSONDecoder(parse_float=_decimal)
from_json = JSON.decode
