"""The options of `cotscope diagnose`, written as a study's params."""

from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.commands.init import DEFAULT_MODEL, model_settings, set_effort, slug_of
from cotscope.errors import UserError, at, note
from cotscope.files import CUSTOM, Layout
from cotscope.kinds import kind_of
from cotscope.kinds.loading import TASK_FILES
from cotscope.models.prices import price_of
from cotscope.models.spending import default_cap
from cotscope.params.fields import validate
from cotscope.params.model import Model, move_model
from cotscope.params.sections import Params
from cotscope.protocols import parse_condition
from cotscope.study.params_file import read_params
from cotscope.tasks import Task
from cotscope.tasks.loading.inputs import read_items
from cotscope.tasks.own_code import load_policy

HOW, WHY = "how", "why"
# The defaults for an endpoint, and for a local engine, which is a thousand times slower.
_LENGTH, _ITEMS = (100, 12), (120, 6)
_LOCAL_CALLS = 400
PROPOSER_TOKENS = 8192, 1536
_WHERE_IT_IS_ASKED = ("base_url", "api_key_env", "same_model", "engine", "context")


@dataclass(frozen=True)
class DiagnoseOptions:
    """An option that is None keeps what an earlier run set, or else takes its default."""

    task: str
    model: str | None
    base_url: str | None
    api_key_env: str | None
    length: int | None
    target: float | None
    max_cost: float | None
    max_calls: int | None
    price: str | None
    prefill: bool
    inputs: Path | None = None
    engine: str | None = None
    max_tokens: int | None = None
    proposer: str | None = None
    baseline: str | None = None
    same_model: bool = False
    effort: str | None = None


def params_for(asked: DiagnoseOptions, task: Task[Any], layout: Layout) -> Any:
    """What params.yaml is to hold: a new study, or the one in the folder with these options applied."""
    if asked.length and task.items_from_data:
        raise UserError(f"--length: {task.name} has only the lengths of its own rows. Leave it out.")
    if asked.inputs and task.items_from_data:
        raise UserError(f"--inputs: {task.name} has its rows in its own data file. Leave it out.")
    if asked.inputs and asked.length:
        raise UserError("--length: the fix must hold on the inputs as they are. Leave out --length or --inputs.")
    params = _earlier_params(layout, asked) if layout.params.exists() else _new_params(asked)
    _apply(asked, task, params, next(iter(params["models"].values())))
    with at("the options"):
        validate(Params, params)
    return params


def _new_params(asked: DiagnoseOptions) -> dict[str, Any]:
    if not asked.model and (asked.base_url or asked.api_key_env):
        raise UserError("--base-url and --api-key-env need --model: the name that the server knows the model by.")
    name = asked.model or DEFAULT_MODEL
    settings = model_settings(name, asked.base_url, asked.api_key_env, short=False, engine=asked.engine)
    if "engine" in settings:
        settings |= {"max_tokens": 512, "context": 4096}
    return {"seed": 0, "models": {slug_of(name): settings}, "experiments": {HOW: {}}, "run": {}}


def _earlier_params(layout: Layout, asked: DiagnoseOptions) -> Any:
    """With its comments, and whatever else the user has added."""
    earlier = read_params(layout.params)
    model = next(iter(earlier.models.values()))
    if HOW not in earlier.experiments or Path(asked.model or model.name).name != Path(model.name).name:
        raise UserError(f"{layout.root} holds another study, or one of another model. Name a new folder.")
    if asked.engine and asked.engine != model.engine:
        raise UserError(f"{layout.root} holds a study with engine: {model.engine}. Name a new folder.")
    return YAML().load(layout.params)


def _apply(asked: DiagnoseOptions, task: Task[Any], params: Any, model: Any) -> None:
    local = _is_local(model)
    experiments, run = params["experiments"], params.setdefault("run", {})
    move_model(model, asked.base_url, asked.api_key_env)
    set_effort(model, asked.effort)
    changes: dict[str, Any] = {"prefill": asked.prefill or None, "same_model": asked.same_model or None}
    if asked.price:
        prices = asked.price.split("/")
        if len(prices) not in (2, 3):
            raise UserError("--price takes dollars per million input and output tokens, such as 0.1/0.5.")
        changes["price"] = dict(zip(("input", "output", "cached_input"), map(_number, prices), strict=False))
    changes["max_completion_tokens" if "max_completion_tokens" in model else "max_tokens"] = asked.max_tokens
    model.update({name: value for name, value in changes.items() if value is not None})
    if not local:
        with at("the options"):
            needed = kind_of(task).model_keys(lambda: price_of(validate(Model, model)))
        model.update({name: value for name, value in needed.items() if name not in model})
    caps = {"max_total_cost": asked.max_cost, "max_total_calls": asked.max_calls}
    run.update({name: None if value == inf else value for name, value in caps.items() if value is not None})
    if local:
        run.setdefault("max_total_calls", _LOCAL_CALLS)
    elif "max_total_cost" not in run:
        with at("the options"):
            run.update(default_cap(validate(Model, model), total=True) | dict(run))
    if inf in caps.values():
        # The search's budget was its share of the cap that is now lifted.
        experiments[HOW].pop("budget", None)
    how, file = experiments[HOW], asked.task.lower().endswith(TASK_FILES)
    how.update(tasks=[f"{CUSTOM}/{Path(asked.task).name}" if file else asked.task], search=["horizon", "fix"])
    target = how.get("target", kind_of(task).usual_target) if asked.target is None else asked.target
    how.update({} if target is None else {"target": target})
    lengths = _set_inputs(
        asked, task, how, experiments.get(WHY, {}).get("lengths", [task.diagnosed_length or _LENGTH[local]])
    )
    if asked.proposer:
        _add_proposer(asked.proposer, params, model)
    if asked.baseline:
        with at("--baseline"):
            own_file = policy_file(asked.baseline)
        how["baseline"] = f"{CUSTOM}/{Path(asked.baseline).name}" if own_file else asked.baseline
    sizes = [*lengths, *(len(item.input) for item in task.items_from_data)]
    causes = kind_of(task).evidence(sizes, local, how.get("baseline"))
    causes |= {"baseline": how["baseline"]} if "baseline" in how else {}
    if causes:
        items = min(_ITEMS[local], len(task.items_from_data) or _ITEMS[local])
        experiments[WHY] = {
            "tasks": list(how["tasks"]),
            **({"models": list(how["models"])} if "models" in how else {}),
            **({"lengths": lengths} if lengths else {}),
            "items": items,
            "target": target,
            **causes,
        }
    else:
        experiments.pop(WHY, None)


def _is_local(model: Any) -> bool:
    return bool(model.get("engine", "openai") != "openai")


def policy_file(condition: str | None) -> Path | None:
    """The file of a policy of the user's own."""
    if not (condition and parse_condition(condition).function):
        return None
    file, _, function = condition.rpartition(":")
    with at(file):
        load_policy(Path(file), function)
    return Path(file)


def _add_proposer(name: str, params: Any, model: Any) -> None:
    """It is asked where the model is. It gets a section of its own, since it may need a higher token limit."""
    slug = next(iter(params["models"]))
    earlier = params["models"].get(f"{slug[:55]}-proposer", {})
    settings = {key: model[key] for key in _WHERE_IT_IS_ASKED if key in model}
    limit = "max_completion_tokens" if "max_completion_tokens" in model else "max_tokens"
    if earlier.get("name") == name:
        settings = {key: value for key, value in earlier.items() if key not in _WHERE_IT_IS_ASKED} | settings
    else:
        settings = {"name": name, **settings, limit: PROPOSER_TOKENS[_is_local(model)]}
    with at("--proposer"):
        is_listed = price_of(validate(Model, settings)) is not None
    if "price" in model and (name == model["name"] or not is_listed):
        settings["price"] = dict(model["price"])
        if name != model["name"]:
            note(f"No price is known for {name}, so its one call is counted at that of {model['name']}.")
    params["models"][f"{slug[:55]}-proposer"] = settings
    params["experiments"][HOW].update(proposer=f"{slug[:55]}-proposer", models=[slug])


def _set_inputs(asked: DiagnoseOptions, task: Task[Any], how: Any, earlier: list[int]) -> list[int]:
    """Say what the search runs on. Gives the lengths at which the causes are looked for, if they can be chosen."""
    if asked.inputs:
        with at(str(asked.inputs)):
            earlier = [max(task.length(item.input) for item in read_items(asked.inputs, task))]
        how["inputs"] = {task.name: f"{CUSTOM}/{asked.inputs.name}"}
    elif asked.length or task.name not in how.get("inputs", ()):
        how.pop("inputs", None)
    if task.items_from_data or "inputs" in how:
        how.pop("lengths", None)
        return [] if task.items_from_data else list(earlier)
    how["lengths"] = [asked.length] if asked.length else how.get("lengths", list(earlier))
    return list(how["lengths"])


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UserError(f'--price: "{text}" is no number. Write it such as 0.1/0.5.') from None
