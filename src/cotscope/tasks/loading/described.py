"""A task as plain data: enough to write its prompts and read its replies, and nothing that could be run."""

from decimal import Decimal
from typing import Any, TypedDict, get_args

from cotscope.core.values import Kind, coerce, fields_of, from_json, shape_of, to_json
from cotscope.tasks import Fold, Task, built_in, is_built_in
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.from_data import DataTask

ANY_KEYS = "any keys"
"""Stands before the kind of the values, in the name of a record whose keys vary."""
_SCALARS: dict[str, Kind] = {"int": int, "decimal": Decimal, "bool": bool, "text": str}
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

    def step(self, state: Any, element: Any) -> Any:
        raise NotImplementedError("a recipe does not hold its task's step")


def describe_task(task: Task[Any]) -> dict[str, Any]:
    if is_built_in(task):
        return {"name": task.name, "from": "built-in"}
    if isinstance(task, DataTask):
        answer = task.answer_format.model_dump(by_alias=True, exclude_none=True)
        facts: dict[str, Any] = {
            "kind": _name(task.kind),
            "answer": answer,
            "columns": dict(task.columns),
            "start": to_json(task.start),
        }
        if task.decimal_mark:
            facts["decimal_mark"] = task.decimal_mark
        return {"name": task.name, "from": "data", "prompt": task.question} | facts
    needs_code = {"name": task.name, "from": "code"}
    if not isinstance(task, Fold) or any(getattr(type(task), hook) is not getattr(Fold, hook) for hook in _NEED_CODE):
        return needs_code
    try:
        kinds = {"element": _name(task.element_kind), "state": _name(task.state_kind), "answer": _name(task.kind)}
    except TypeError:
        return needs_code
    facts = {"state_name": task.state_name, "start": to_json(task.start), "carries_answer": task.carries_answer}
    return {"name": task.name, "from": "description"} | facts | kinds


def described_task(facts: dict[str, Any]) -> Task[Any] | None:
    """None where the task's own code is needed."""
    if facts["from"] == "built-in":
        return built_in(facts["name"])
    if facts["from"] == "data":
        kind, start, answer = (
            kind_named(facts["kind"]),
            from_json(facts["start"]),
            AnswerFormat.model_validate(facts["answer"]),
        )
        start = None if start is None else coerce(start, kind)
        task = DataTask(facts["name"], kind, facts["prompt"], answer, facts["columns"], start)
        task.decimal_mark = facts.get("decimal_mark")
        return task
    return DescribedFold(facts) if facts["from"] == "description" else None


def _name(kind: Kind) -> Any:
    fields = fields_of(kind)
    if fields:
        return {name: _name(field) for name, field in fields.items()}
    if shape_of(kind) == "record" and get_args(kind)[:1] == (str,):
        return [ANY_KEYS, _name(get_args(kind)[1])]
    if shape_of(kind) == "list" and len(get_args(kind)) == 1:
        return [_name(get_args(kind)[0])]
    for name, scalar in _SCALARS.items():
        if kind is scalar:
            return name
    raise TypeError(f"a recipe has no name for {kind}")


def kind_named(name: Any) -> Kind:
    if isinstance(name, dict):
        make: Any = TypedDict
        return make("Record", {field: kind_named(inner) for field, inner in name.items()})
    if isinstance(name, list) and name[0] == ANY_KEYS:
        return dict.__class_getitem__((str, kind_named(name[1])))
    return list.__class_getitem__(kind_named(name[0])) if isinstance(name, list) else _SCALARS[name]
