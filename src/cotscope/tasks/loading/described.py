"""A task as plain data: enough to write its prompts and read its replies, and nothing that could be run."""

import json
from typing import Any, TypedDict, get_args

from cotscope.parsing.values import Kind, coerce, fields_of, from_json, shape_of, to_json
from cotscope.tasks import Fold, Task, built_in, is_built_in
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.carry import Carry
from cotscope.tasks.each.results import KINDS
from cotscope.tasks.each.task import EachTask, ElementRows, with_each
from cotscope.tasks.each.wording import instructions_for
from cotscope.tasks.each_form import Each
from cotscope.tasks.from_data import DataTask

ANY_KEYS = "any keys"
"""Stands before the kind of the values, in the name of a record whose keys vary."""
# A task that overrides one of these words or reads things in a way that only its code knows.
_NEED_CODE = (
    "show",
    "inline",
    "normal",
    "resume",
    "possible",
    "elements",
    "show_state",
    "show_element",
    "layout",
    "result_in",
)


class DescribedFold(Fold[Any, Any]):
    """A user's fold as a recipe describes it: enough to ask and to read, with no code."""

    question = ""

    def __init__(self, facts: dict[str, Any]) -> None:
        self.name, self.state_name, self.carries_answer = facts["name"], facts["state_name"], facts["carries_answer"]
        self.element_kind, self.state_kind, self.kind = (
            kind_named(facts[part]) for part in ("element", "state", "answer")
        )
        self.start = coerce(from_json(facts["start"]), self.state_kind)
        self.case_sensitive = facts.get("case_sensitive", False)

    def step(self, state: Any, element: Any) -> Any:
        raise NotImplementedError("a recipe does not hold its task's step")


def describe_code(task: Task[Any]) -> dict[str, Any]:
    """A task that is written in Python."""
    if is_built_in(task):
        return {"name": task.name, "from": "built-in"}
    needs_code = {"name": task.name, "from": "code"}
    if not isinstance(task, Fold) or any(getattr(type(task), hook) is not getattr(Fold, hook) for hook in _NEED_CODE):
        return needs_code
    try:
        kinds = {"element": _name(task.element_kind), "state": _name(task.state_kind), "answer": _name(task.kind)}
    except TypeError:
        return needs_code
    facts = {"state_name": task.state_name, "start": to_json(task.start), "carries_answer": task.carries_answer}
    facts |= {"case_sensitive": True} if task.case_sensitive else {}
    return {"name": task.name, "from": "description"} | facts | kinds


def described_code(facts: dict[str, Any]) -> Task[Any] | None:
    """None where the task's own code is needed."""
    if facts["from"] == "built-in":
        return built_in(facts["name"])
    return DescribedFold(facts) if facts["from"] == "description" else None


def describe_carry(carry: Carry) -> dict[str, Any]:
    """As a task file has it, but for notes, which have no `answer`."""
    answer = {"answer": carry.answer.keys} if carry.answer else {}
    keys = {"start": json.loads(carry.start_json), "prompt": carry.prompt, **answer, "finish": carry.finish}
    return keys | {"may_drop_keys": True} if carry.may_drop_keys else keys


def describe_data_task(task: DataTask) -> dict[str, Any]:
    carry = task.carried_between_chunks
    where_set = {
        "decimal_mark": task.decimal_mark,
        "fields": list(task.row_field_names),
        "request": dict(task.request),
        "tolerance": task.tolerance and to_json(task.tolerance),
        "case_sensitive": task.case_sensitive,
        "carry": carry and describe_carry(carry),
        "split": task.split_into,
        "each": _describe_each(task.each) if isinstance(task, EachTask) else None,
    }
    facts = {
        "name": task.name,
        "from": "data",
        "prompt": task.question,
        "kind": task.each.kind if isinstance(task, ElementRows) else _name(task.kind),
        "answer": task.answer_format.keys,
        "columns": dict(task.columns),
        "start": to_json(task.start),
    }
    return facts | {key: value for key, value in where_set.items() if value}


def _describe_each(each: Each) -> dict[str, Any]:
    """With our own instructions as they were measured, so that a later release sends the same."""
    frozen = each.model_copy(update={"instructions": instructions_for(each)})
    return frozen.model_dump(mode="json", exclude_defaults=True)


def described_data_task(facts: dict[str, Any]) -> DataTask:
    kind, start = kind_named(facts["kind"]), from_json(facts["start"])
    start = None if start is None else coerce(start, kind)
    task = DataTask(facts["name"], kind, facts["prompt"], facts["columns"], start, facts.get("fields", ()))
    task.take_answer_keys(
        AnswerFormat.model_validate(facts["answer"]),
        facts.get("request", {}),
        facts.get("tolerance"),
        "case_sensitive" in facts,
    )
    task.decimal_mark, task.split_into = facts.get("decimal_mark"), facts.get("split")
    if "each" in facts:
        return with_each(task, Each.model_validate(facts["each"]))
    if "carry" not in facts:
        return task
    keys = facts["carry"]
    answer = AnswerFormat.model_validate(keys["answer"]) if "answer" in keys else None
    start_json, may_drop_keys = to_json(keys["start"]), keys.get("may_drop_keys", False)
    return task.with_carry(Carry("carry", start_json, keys["prompt"], answer, keys["finish"], may_drop_keys))


def _name(kind: Kind) -> Any:
    fields = fields_of(kind)
    if fields:
        return {name: _name(field) for name, field in fields.items()}
    if shape_of(kind) == "record" and get_args(kind)[:1] == (str,):
        return [ANY_KEYS, _name(get_args(kind)[1])]
    if shape_of(kind) == "list" and len(get_args(kind)) == 1:
        return [_name(get_args(kind)[0])]
    for name, scalar in KINDS.items():
        if kind is scalar and scalar not in (list, dict):
            return name
    raise TypeError(f"a recipe has no name for {kind}")


def kind_named(name: Any) -> Kind:
    if isinstance(name, dict):
        make: Any = TypedDict
        return make("Record", {field: kind_named(inner) for field, inner in name.items()})
    if isinstance(name, list) and name[0] == ANY_KEYS:
        return dict.__class_getitem__((str, kind_named(name[1])))
    return list.__class_getitem__(kind_named(name[0])) if isinstance(name, list) else KINDS[name]
