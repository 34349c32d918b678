"""`cotscope diagnose`: from an endpoint and a task to horizon, causes and fix, through an ordinary study."""

import asyncio
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.commands.init import DEFAULT_MODEL, init_study, model_settings, slug_of
from cotscope.commands.launch import run_study
from cotscope.commands.quotes import agree_on_price, budget_so_far, buy_first_replies, dearest_call, quote_for
from cotscope.core.fields import validate
from cotscope.core.params import Model, Params
from cotscope.errors import UserError, at, note
from cotscope.files import CUSTOM, Layout, atomically
from cotscope.models.prices import price_of
from cotscope.protocols import parse_condition
from cotscope.store.opening import read_store
from cotscope.study import Study, load_study
from cotscope.study.params_file import read_params
from cotscope.study.replay import Replay
from cotscope.sweep.live.searches import replayed_searches
from cotscope.sweep.plan.estimates import plan
from cotscope.tasks import Task
from cotscope.tasks.loading.inputs import read_items
from cotscope.tasks.loading.own_code import load_policy
from cotscope.tasks.loading.own_tasks import TASK_FILES, task_of
from cotscope.tasks.loading.task_files import SUFFIXES, read_task_file

HOW, WHY = "how", "why"
# The defaults for an endpoint, and for a local engine, which is a thousand times slower.
_LENGTH, _ITEMS, _MOST_CALLS = (100, 12), (120, 6), (None, 400)
_PROPOSER_TOKENS = 8192, 1536
_TARGET, _CHUNKS, _TURNS = 0.9, 4, 8
# Of a cap: the search's share, and what the causes may likely take, which leaves room for replies that run long.
_SEARCH_SHARE, _CAUSES_SHARE = 0.7, 0.15
_FEWEST_ITEMS = 5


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


def diagnose(folder: Path, asked: DiagnoseOptions) -> None:
    task, layout = task_of(asked.task), Layout(folder.resolve())
    if asked.length and task.items_from_data:
        raise UserError(f"--length: {task.name} has only the lengths of its own rows. Leave it out.")
    if asked.inputs and task.items_from_data:
        raise UserError(f"--inputs: {task.name} has its rows in its own data file. Leave it out.")
    if asked.inputs and asked.length:
        raise UserError("--length: the fix must hold on the inputs as they are. Leave out --length or --inputs.")
    is_new = not layout.params.exists()
    params = _new_params(asked) if is_new else _earlier_params(layout, asked)
    slug = next(iter(params["models"]))
    _apply(asked, task, params, params["models"][slug])
    with at("the options"):
        validate(Params, params)
    if is_new:
        init_study(folder, "diagnose", asked.model, asked.base_url, asked.api_key_env, quiet=True, engine=asked.engine)
    _copy_task(asked.task, layout)
    for file in (asked.inputs, _file_of(asked.baseline)):
        if file and file.resolve().parent != layout.root / CUSTOM:
            shutil.copyfile(file, layout.root / CUSTOM / file.name)
    study = _fitted_to_caps(params, layout, slug)
    status = _run_as_agreed(params, study, slug)
    if status and _is_at_its_cap(study, slug):
        note("The cap is reached. Reporting what is known so far; run again with a higher one to go on.")
        _settle_for_what_is_bought(params, study, slug)
        status = run_study(_saved(params, layout))
    sys.exit(status)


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
    local = model.get("engine", "openai") != "openai"
    experiments, run = params["experiments"], params.setdefault("run", {})
    changes: dict[str, Any] = {
        "base_url": asked.base_url,
        "api_key_env": asked.api_key_env,
        "prefill": asked.prefill or None,
    }
    if asked.price:
        prices = asked.price.split("/")
        if len(prices) not in (2, 3):
            raise UserError("--price takes dollars per million input and output tokens, such as 0.1/0.5.")
        changes["price"] = dict(zip(("input", "output", "cached_input"), map(_number, prices), strict=False))
    changes["max_completion_tokens" if "max_completion_tokens" in model else "max_tokens"] = asked.max_tokens
    model.update({name: value for name, value in changes.items() if value is not None})
    if task.is_conversation and not local:
        _write_list_price(model)
    caps = {"max_total_cost": asked.max_cost, "max_total_calls": asked.max_calls}
    run.update({name: value for name, value in caps.items() if value is not None})
    if local:
        run.setdefault("max_total_calls", _MOST_CALLS[local])
    how, file = experiments[HOW], asked.task.lower().endswith(TASK_FILES)
    how.update(tasks=[f"{CUSTOM}/{Path(asked.task).name}" if file else asked.task], search=["horizon", "fix"])
    how["target"] = how.get("target", _TARGET) if asked.target is None else asked.target
    lengths = _set_inputs(
        asked, task, how, experiments.get(WHY, {}).get("lengths", [task.diagnosed_length or _LENGTH[local]])
    )
    if asked.proposer:
        _add_proposer(asked.proposer, params, model)
    if asked.baseline:
        with at("--baseline"):
            own_file = _file_of(asked.baseline)
        how["baseline"] = f"{CUSTOM}/{Path(asked.baseline).name}" if own_file else asked.baseline
    causes = _causes(task, lengths, local, how.get("baseline"))
    if causes:
        items = min(_ITEMS[local], len(task.items_from_data) or _ITEMS[local])
        experiments[WHY] = {
            "tasks": list(how["tasks"]),
            **({"models": list(how["models"])} if "models" in how else {}),
            **({"lengths": lengths} if lengths else {}),
            "items": items,
            "target": how["target"],
            **causes,
        }
    else:
        experiments.pop(WHY, None)


def _file_of(condition: str | None) -> Path | None:
    """The file of a policy of the user's own."""
    if not (condition and parse_condition(condition).function):
        return None
    file, _, function = condition.rpartition(":")
    with at(file):
        load_policy(Path(file), function)
    return Path(file)


def _write_list_price(model: Any) -> None:
    """A whole conversation is priced when it is scored, and scoring knows only the prices in params.yaml."""
    with at("the options"):
        price = price_of(validate(Model, model))
    if price and "price" not in model:
        model["price"] = price.model_dump(exclude_none=True)


def _add_proposer(name: str, params: Any, model: Any) -> None:
    """It is asked where the model is. It gets a section of its own, since it may need a higher token limit."""
    settings = {key: model[key] for key in ("base_url", "api_key_env", "engine", "context") if key in model}
    limit = "max_completion_tokens" if "max_completion_tokens" in model else "max_tokens"
    settings = {"name": name, **settings, limit: _PROPOSER_TOKENS[model.get("engine") == "embedded"]}
    with at("--proposer"):
        is_listed = price_of(validate(Model, settings)) is not None
    if "price" in model and (name == model["name"] or not is_listed):
        settings["price"] = dict(model["price"])
        if name != model["name"]:
            note(f"No price is known for {name}, so its one call is counted at that of {model['name']}.")
    slug = next(iter(params["models"]))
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


def _causes(task: Task[Any], lengths: list[int], local: bool, baseline: str | None) -> dict[str, Any]:
    """The evidence that a task allows: probes where its true states are known, and controls where it can be cut."""
    evidence: dict[str, Any] = {"layout": "flat", "probe": True} if task.has_true_states else {}
    named = {"baseline": baseline} if baseline else {}
    if task.is_conversation:
        # With a summary among the cells, `cotscope check` sees a change to its prompt.
        longest = max([*lengths, *(len(item.input) for item in task.items_from_data)])
        return {"conditions": ["whole", "padded", "fact-only", f"compact-{max(1, min(_TURNS, longest // 3))}"]} | named
    if task.has_checker:
        return {"conditions": ["cot", "cot+moves", "cot+states", f"ssq-{_CHUNKS}"]} | named
    today = parse_condition(baseline or "cot")
    chunks = min(_CHUNKS, *lengths, *(len(item.input) for item in task.items_from_data)) if task.can_be_cut else 1
    chunks = today.chunks if today.chunks > 1 else chunks
    # A local engine gets too few items for the controls to show anything.
    if chunks > 1 and task.can_be_cut and not (local and evidence):
        names = ["cot", *(f"{name}-{chunks}" for name in ("history", "filler", "ssq"))]
        evidence["conditions"] = [f"{name}+{today.template}" if today.template else name for name in names]
    return evidence | named


def _copy_task(task: str, layout: Layout) -> None:
    """Into the folder that DVC watches, with its data beside it."""
    source, custom = Path(task), layout.root / CUSTOM
    if not task.lower().endswith(TASK_FILES) or source.resolve().parent == custom:
        return
    shutil.copyfile(source, custom / source.name)
    if source.suffix.lower() in SUFFIXES:
        data = Path(read_task_file(source).data)
        shutil.copyfile(source.parent / data, custom / data.name)
        if data != Path(data.name):
            settings = YAML().load(source)
            settings["data"] = data.name
            YAML().dump(settings, custom / source.name)


def _saved(params: Any, layout: Layout) -> Study:
    with atomically(layout.params) as scratch:
        YAML().dump(params, scratch)
    return load_study(layout.root)


def _fitted_to_caps(params: Any, layout: Layout, slug: str) -> Study:
    """Share the caps out between the search and the causes, so that both can give an answer."""
    experiments, caps = params["experiments"], params["run"]
    cost, calls = caps.get("max_total_cost"), caps.get("max_total_calls")
    budget = {"max_cost": cost and round(_SEARCH_SHARE * cost, 9), "max_calls": calls and int(_SEARCH_SHARE * calls)}
    budget = {name: value for name, value in budget.items() if value is not None}
    if budget:
        experiments[HOW]["budget"] = budget
    study = _saved(params, layout)
    if cost is not None and price_of(study.params.models[slug]) is None:
        raise UserError(
            f"--max-cost cannot be kept, since no price is known for {study.params.models[slug].name}. "
            "Add --price IN/OUT, in dollars per million tokens."
        )
    if WHY not in experiments or not budget:
        return study
    # As if nothing were stored, so that a second run chooses the same.
    (causes,) = (one for one in plan(study, afresh=True) if one.experiment == WHY)
    shares = [(1 - _SEARCH_SHARE) * calls / causes.calls.high] if calls is not None else []
    shares += (
        [_CAUSES_SHARE * cost / causes.cost.likely] if cost is not None and causes.cost and causes.cost.likely else []
    )
    experiments[WHY]["items"] = int(experiments[WHY]["items"] * min([1, *shares]))
    if experiments[WHY]["items"] < _FEWEST_ITEMS:
        note("The cap leaves too little to look for causes, so only the horizon and the fix are searched for.")
        del experiments[WHY]
    return _saved(params, layout)


def _run_as_agreed(params: Any, study: Study, slug: str) -> int:
    """Gives the exit status. A pause is kept by `run.max_cost`, which holds for one run."""
    quote, is_first, agreed = quote_for(study, slug), True, 0.0
    if quote and quote.cost and quote.is_worth_narrowing:
        agree_on_price(study, quote, is_first)
        buy_first_replies(study, slug)
        agreed = quote.cost.high - budget_so_far(study, slug).earlier.cost
        quote, is_first = quote_for(study, slug), False
    while quote and (pause := agree_on_price(study, quote, is_first, agreed)) is not None:
        before = budget_so_far(study, slug).earlier.cost
        params["run"]["max_cost"] = pause
        try:
            status = run_study(_saved(params, study.layout))
        finally:
            del params["run"]["max_cost"]
            _saved(params, study.layout)
        budget = budget_so_far(study, slug)
        spent = budget.earlier.cost - before
        if not (status and spent and spent + dearest_call(study, slug, budget) > pause):
            return status
        quote, is_first, agreed = quote_for(study, slug), False, 0.0
    return run_study(study)


def _is_at_its_cap(study: Study, slug: str) -> bool:
    budget = budget_so_far(study, slug)
    return bool(budget.exceeded(dearest_call(study, slug, budget)))


def _settle_for_what_is_bought(params: Any, study: Study, slug: str) -> None:
    replay = Replay(study, slug, read_store(study.layout, slug))
    if asyncio.run(replay.unfinished(study.shards(slug))):
        params["experiments"].pop(WHY, None)
    searchers, _ = asyncio.run(replayed_searches(replay))
    params["experiments"][HOW]["budget"] = {"max_calls": sum(one.spent.calls for one in searchers)}
