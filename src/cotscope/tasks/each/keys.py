"""The key `each` of a task file or a proposal, checked before any call."""

import json
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any, Literal, get_args

from cotscope.errors import UserError, at, unknown
from cotscope.params.fields import Section
from cotscope.parsing.values import NotOfKind, from_json, to_json
from cotscope.tasks.each.results import Results
from cotscope.tasks.each_form import WHOLE_RESULT, Choice, Combine, Each, Example, KindName, Operation
from cotscope.tasks.wording import check_own_prompt, placeholders

_OPERATIONS = get_args(Operation)
_ON_NUMBERS = ("sum", "mean", "min", "max")


class EachKeys(Section):
    """The keys as a user writes them."""

    prompt: str
    kind: KindName
    choices: Any = None
    examples: Any = None
    combine: Any = None
    pick: Literal["max", "min"] | None = None
    finish: str | None = None


def each_of(keys: EachKeys, names: Collection[str], truths: Sequence[Any] = (), name: str = "each") -> Each:
    """`names` are the placeholders that its prompts may hold, and `truths` any true results that the data gives."""
    with at("prompt"):
        if "list" in map(str.lower, placeholders(keys.prompt)):
            raise UserError("the elements are put after it for you. Remove {{ list }}.")
        if not keys.prompt.strip():
            raise UserError("is empty. Say what the model is to give for each element.")
        check_own_prompt(keys.prompt, needed=(), allowed=names)
    with at("finish"):
        if keys.finish is not None:
            check_own_prompt(keys.finish, needed=("state",), allowed=names)
    with at("combine"):
        combine = _combine(keys)
    with at("choices"):
        choices = _choices(keys)
    with at("examples"):
        examples = _examples(keys.examples)
    known = [*(result for _, result in examples), *truths]
    each = Each(
        name=name,
        prompt=keys.prompt.strip(),
        kind=keys.kind,
        fields=_fields(known, choices, combine) if keys.kind == "record" else (),
        choices=tuple(choice for choice in choices if choice.value_json != "null"),
        may_be_null=_may_be_null(keys, known, choices, combine),
        combine=combine,
        finish=keys.finish,
    )
    with at("choices"):
        _check_choices(each)
    with at("examples"):
        checked = [Example(element=given, result_json=to_json(true_result(each, result))) for given, result in examples]
    return each.model_copy(update={"examples": tuple(checked)})


def as_keys(each: Each) -> dict[str, Any]:
    """A proposed `each` as a task file takes it. A proposal has no choices."""
    keys: dict[str, Any] = {"prompt": each.prompt, "kind": each.kind}
    if each.examples:
        keys["examples"] = {one.element: json.loads(one.result_json) for one in each.examples}
    if combine := each.combine:
        named = {combine.operation: combine.field} | combine.model_dump(include={"by", "pick"}, exclude_none=True)
        keys["combine"] = named if combine.field or combine.by else combine.operation
    return keys | ({"finish": each.finish} if each.finish else {})


def true_result(each: Each, value: Any) -> Any:
    """A result that the user gives, in the form in which a model's is read."""
    try:
        return Results(each).checked(value)
    except NotOfKind as error:
        raise UserError(f"{error}. Correct it, or change `each.kind` or `each.choices`.") from None


def _combine(keys: EachKeys) -> Combine | None:
    if keys.combine is None:
        if keys.pick or keys.finish:
            raise UserError(f"is missing, and `{'pick' if keys.pick else 'finish'}` needs it. Add it, or remove that.")
        return None
    given = dict(keys.combine) if isinstance(keys.combine, dict) else {str(keys.combine).lower(): None}
    by, pick = given.pop("by", None), given.pop("pick", keys.pick)
    if len(given) != 1:
        raise UserError("must name one way to combine, as in `combine: sum` or `combine: {sum: boxes, by: customer}`.")
    ((operation, field),) = given.items()
    if operation not in _OPERATIONS:
        raise UserError(unknown("way to combine", operation, _OPERATIONS))
    if pick not in (None, "max", "min") or not all(isinstance(name, str | None) for name in (field, by)):
        raise UserError("takes one field to combine, one under `by`, and max or min under `pick`.")
    combine = Combine.model_validate({"operation": operation, "field": field, "by": by, "pick": pick})
    _check_fit(combine, keys.kind)
    return combine


def _check_fit(combine: Combine, kind: KindName) -> None:
    operation = combine.operation
    if (combine.field or combine.by) and kind != "record":
        raise UserError(
            f"names a field, but `each.kind` is {kind}. Make that `record`, or write `combine: {operation}`."
        )
    if combine.pick and not combine.by:
        raise UserError(
            f"`pick` chooses among the totals of keys. Add `by`, as in {{{operation}: boxes, by: customer}}."
        )
    if combine.pick and operation in ("join", "last"):
        raise UserError(f"`pick` compares numbers, which {operation} does not give. Remove it.")
    if operation in _ON_NUMBERS and kind == "record" and not combine.field:
        raise UserError(f"needs the field to {operation}, as in {{{operation}: amount}}.")
    if operation in _ON_NUMBERS and kind not in ("int", "decimal", "record"):
        raise UserError(f"{operation} needs numbers, but `each.kind` is {kind}. Make that int or decimal.")
    if operation == "count" and kind not in ("bool", "record"):
        raise UserError(f"count counts the true results, but `each.kind` is {kind}. Make that bool, or use sum.")


def _choices(keys: EachKeys) -> list[Choice]:
    if keys.choices is None:
        return []
    if keys.kind != "record":
        return _choices_for(WHOLE_RESULT, keys.choices)
    if not isinstance(keys.choices, dict):
        raise UserError("for records, name the field too, as in {customer: [bakery, hotel]}.")
    return [choice for field, given in keys.choices.items() for choice in _choices_for(str(field), given)]


def _choices_for(field: str, given: Any) -> list[Choice]:
    pairs = (
        list(given.items())
        if isinstance(given, dict)
        else [(one, "") for one in given]
        if isinstance(given, list)
        else []
    )
    if not pairs or any(isinstance(part, list | dict) for pair in pairs for part in pair):
        raise UserError("must be a list such as [refund, pin], or a mapping from each choice to what it means.")
    return [
        Choice(value_json=_json(value), meaning=str(meaning or "").strip(), field=field) for value, meaning in pairs
    ]


def _check_choices(each: Each) -> None:
    free = Results(each.model_copy(update={"choices": ()}))
    for choice in each.choices if each.kind not in ("list", "record") else ():
        value = from_json(choice.value_json)
        try:
            is_of_kind = free.checked(value) == value
        except NotOfKind:
            is_of_kind = False
        if not is_of_kind:
            raise UserError(
                f"{choice.value_json} is not of the kind {each.kind}. Mind the quotes, or change `each.kind`."
            )


def _examples(given: Any) -> list[tuple[str, Any]]:
    if given is None:
        return []
    if isinstance(given, list) and all(isinstance(one, dict) and one.keys() == {"element", "result"} for one in given):
        pairs = [(one["element"], one["result"]) for one in given]
    elif isinstance(given, dict):
        pairs = list(given.items())
    else:
        raise UserError('must map elements to their results, as in {"We pay $40.": -40}.')
    return [(given if isinstance(given, str) else _json(given), from_json(_json(result))) for given, result in pairs]


def _fields(known: Sequence[Any], choices: Sequence[Choice], combine: Combine | None) -> tuple[tuple[str, Any], ...]:
    """Those that all known results share, and those that the choices and the combining name."""
    records = [one for one in known if isinstance(one, dict)]
    shared = [name for name in records[0] if all(name in one for one in records)] if records else []
    if any(len(one) > len(shared) for one in records):
        odd = next(name for one in records for name in one if name not in shared)
        raise UserError(
            f'only some of the true results have the field "{odd}". Give it to all, as null where it is empty.'
        )
    fields = {name: _kind_of([one[name] for one in records if one[name] is not None]) for name in shared}
    named = [*(choice.field for choice in choices), *((combine.by, combine.field) if combine else ())]
    for name in filter(None, named):
        if records and name not in fields:
            raise UserError(f"{unknown('field', name, fields)} Those are the fields of the true results.")
        fields.setdefault(name, None)
    if combine and combine.field and combine.operation in _ON_NUMBERS:
        fields[combine.field] = "decimal"
    if combine and combine.field not in (None, combine.by) and combine.operation == "count":
        fields[str(combine.field)] = fields[str(combine.field)] or "bool"
    return tuple(fields.items())


def _kind_of(values: Sequence[Any]) -> KindName | None:
    kinds: dict[type, KindName] = {bool: "bool", int: "decimal", Decimal: "decimal", str: "text", list: "list"}
    found = {kinds.get(type(value)) for value in values}
    return found.pop() if len(found) == 1 else None


def _may_be_null(keys: EachKeys, known: Sequence[Any], choices: Sequence[Choice], combine: Combine | None) -> bool:
    """Only where the task says so. Otherwise a model that gave up on an element would silently change a total."""
    has_null = any(one is None or (isinstance(one, dict) and None in one.values()) for one in known)
    is_offered = "null" in keys.prompt.lower() or any(choice.value_json == "null" for choice in choices)
    return has_null or is_offered or bool(combine and combine.operation in ("join", "last"))


def _json(value: Any) -> str:
    try:
        return to_json(value)
    except TypeError:
        raise UserError(f"YAML reads {value} as a date or a time. Put it in quotes.") from None
