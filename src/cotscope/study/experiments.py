"""One experiment's params, checked against its tasks and conditions and with the defaults filled in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from cotscope.errors import Key, UserError, at, note, unknown
from cotscope.files import CUSTOM
from cotscope.kinds import kind_of
from cotscope.kinds.loading import TASK_FILES, data_file_of, load_task
from cotscope.params.model import Model
from cotscope.params.sections import Experiment, Probe, Scope, Span
from cotscope.probes.rivals import rivals_of
from cotscope.protocols import Condition, parse_condition
from cotscope.tasks import Item, Task, Template, built_in
from cotscope.tasks.items import shuffled
from cotscope.tasks.loading.inputs import read_items
from cotscope.tasks.loading.task_files import SUFFIXES
from cotscope.tasks.own_code import blaming, load_policy, source_of
from cotscope.tasks.prompts.templates import templates_of
from cotscope.tasks.wording import check_prompt
from cotscope.traces.writing import tracer_for

DEFAULT_ITEMS = 100
DEFAULT_CONDITIONS = {
    "sui": ["cot", "ssq-2", "ssq-5", "ssq-10"],
    "scot": ["direct", "cot", "cot+correct", "cot+incorrect", "tot", "got"],
}


@dataclass(frozen=True)
class Group:
    """The items of one task at one cell's lengths. `given` holds them where they are not drawn."""

    task: Task[Any]
    span: Span
    size: int
    given: list[Item] | None = None


@dataclass(frozen=True)
class Design:
    """An experiment with its tasks loaded and its defaults filled in."""

    params: Experiment
    models: list[str]
    tasks: dict[str, Task[Any]]
    groups: dict[tuple[str, str], Group]
    conditions: list[Condition]
    templates: dict[str, dict[str, Template]]
    baseline: Condition | None = None

    def condition(self, name: str) -> Condition:
        """With its function loaded, if it names one."""
        own = (one for one in (*self.conditions, self.baseline) if one and one.function == name)
        return next(own, None) or parse_condition(name)

    def prompts(self, task: str) -> dict[str, str]:
        """The study's overrides for this task."""
        by_task = {name: {task: text} if isinstance(text, str) else text for name, text in self.params.prompts.items()}
        return {name: texts[task] for name, texts in by_task.items() if task in texts}

    def conditions_for(self, model: str, group: Group) -> list[Condition]:
        return [one for one in self.conditions if self.scope(str(one)).includes(model, group.task.name, group.span)]

    def scope(self, condition: str) -> Scope:
        return self.params.only.get(condition, Scope())

    def tokens_per_element(self, model: str, task: str) -> float | None:
        """A model's own number comes first, since tokenizers cut the same trace into more or fewer tokens."""
        limits = self.params.tokens_per_element
        return limits.get(model) or limits.get(task) or limits.get("default")


def design_of(
    experiment: Experiment,
    models: Mapping[str, Model],
    root: Path,
    own: Task[Any] | None = None,
    given: list[Item] | None = None,
) -> Design:
    """`own` and `given` are a task and its items that a caller has at hand rather than in files."""
    with at(_key("tasks")):
        listed = [own] if own else [_task(name, root) for name in experiment.tasks]
        tasks = {task.name: task for task in listed}
        if len(tasks) < len(listed):
            raise UserError("two of them have the same name; rename one.")
    _check_names("models", "model", experiment.models or [], models)
    _check_names("proposer", "model", filter(None, [experiment.proposer]), models)
    _check_names("lengths", "task", experiment.lengths.keys() - {"default"}, tasks)
    limited = experiment.tokens_per_element.keys() - {"default"}
    _check_names("tokens_per_element", "task or model", limited, {**tasks, **models})
    _check_names("inputs", "task", experiment.inputs, tasks)
    for name, texts in experiment.prompts.items():
        _check_names(f"prompts.{name}", "task", [] if isinstance(texts, str) else texts, tasks)
        with at(_key(f"prompts.{name}")):
            for text in [texts] if isinstance(texts, str) else texts.values():
                check_prompt(name, text)
    groups: dict[tuple[str, str], Group] = {}
    for task in tasks.values():
        items = given
        kind_of(task).check_experiment(experiment)
        if task.items_from_data:
            # A search takes all the rows, and conditions and probes as many as `items` says.
            rows = list(task.items_from_data)
            items = shuffled(rows, 0)[: experiment.items] if experiment.items else rows
        elif file := experiment.inputs.get(task.name):
            with at(_key(f"inputs.{task.name}")), at(file):
                items = read_items(_in_custom(file, root), task)
        with at(_key()):
            groups |= {(task.name, str(group.span)): group for group in _groups(task, experiment, items)}
    with at(_key("templates")):
        templates = {name: templates_of(task, experiment.templates) for name, task in tasks.items()}
    slugs = experiment.models or [slug for slug in models if slug != experiment.proposer] or list(models)
    if experiment.probe:
        with at(_key("probe")):
            for group in groups.values():
                _check_probe(
                    experiment.probe, group, templates[group.task.name], {slug: models[slug] for slug in slugs}
                )
    with at(_key("conditions")):
        defaults = DEFAULT_CONDITIONS.get(experiment.report or "", [kind_of(listed[0]).usual_condition])
        defaults = [] if experiment.probe or experiment.search else defaults
        conditions = [_condition(name, root, anywhere=bool(own)) for name in experiment.conditions or defaults]
    with at(_key("baseline")):
        baseline = _condition(experiment.baseline, root, anywhere=bool(own)) if experiment.baseline else None
        if baseline:
            _check_baseline(baseline, list(groups.values()), templates)
    # A search alone has no cells. It tries a conversation's baseline among its policies.
    if baseline and baseline not in conditions and (conditions or not experiment.search):
        conditions.append(baseline)
    design = Design(experiment, slugs, tasks, groups, conditions, templates, baseline)
    _check_scopes(design)
    with at(_key("conditions")):
        for condition, group, slug in product(conditions, groups.values(), slugs):
            if condition in design.conditions_for(slug, group):
                taught = slug if experiment.applied_to(models[slug]).examples else None
                _check_fit(condition, group, templates[group.task.name], taught)
    return design


def _condition(name: str, root: Path, anywhere: bool) -> Condition:
    """Outside a study, a function's file may lie `anywhere`."""
    condition = parse_condition(name)
    if not condition.function:
        return condition
    file, _, function = name.rpartition(":")
    with at(name):
        return condition._replace(loaded=load_policy(root / file if anywhere else _in_custom(file, root), function))


def _check_baseline(baseline: Condition, groups: list[Group], templates: Mapping[str, Mapping[str, Template]]) -> None:
    if not baseline.protocol.advisable:
        raise UserError(f'"{baseline}" is a control, which nobody could run in earnest. Name what you run today.')
    for group in groups:
        _check_fit(baseline, group, templates[group.task.name], None)


def _check_scopes(design: Design) -> None:
    _check_names("only", "condition", design.params.only, dict.fromkeys(map(str, design.conditions)))
    lengths = dict.fromkeys(length for _, length in design.groups)
    for name, scope in design.params.only.items():
        _check_names(f"only.{name}.models", "model", scope.models or [], dict.fromkeys(design.models))
        _check_names(f"only.{name}.tasks", "task", scope.tasks or [], design.tasks)
        _check_names(f"only.{name}.lengths", "length", map(str, scope.lengths or []), lengths)


def _key(name: str = "") -> Key:
    return Key("experiment", name)


def _check_names(key: str, what: str, names: Any, known: Mapping[str, Any]) -> None:
    strange = sorted(set(names) - known.keys())
    if strange:
        raise UserError(unknown(what, strange[0], known), at=_key(key))


def _task(name: str, root: Path) -> Task[Any]:
    if not name.lower().endswith(TASK_FILES):
        return built_in(name)
    with at(name):
        path = _in_custom(name, root)
        if path.suffix.lower() in SUFFIXES:
            with at("data"):
                _in_custom(os.path.normpath(Path(name).parent / data_file_of(path)), root)
        return load_task(path)


def _in_custom(name: str, root: Path) -> Path:
    path = root / name
    if Path(name).parts[:1] != (CUSTOM,) or ".." in Path(name).parts:
        raise UserError(f"must lie in the folder that DVC watches. Move it, and write {CUSTOM}/{path.name}.")
    return path


def _groups(task: Task[Any], experiment: Experiment, items: list[Item] | None) -> list[Group]:
    spans = experiment.lengths.get(task.name)
    if items is None:
        spans = spans or experiment.lengths.get("default") or [Span.model_validate(span) for span in task.lengths]
        if task.longest_length and max(span.max for span in spans) > task.longest_length:
            raise UserError(f"{task.name} has at most {task.longest_length} {task.length_unit}s. Lower the lengths.")
        return [Group(task, span, experiment.items or DEFAULT_ITEMS) for span in sorted(spans, key=_order)]
    if not spans and "default" in experiment.lengths:
        note(f"{task.name} takes its lengths from its inputs, not from `lengths`.")
    lengths = [task.length(item.input) for item in items]
    cells: dict[Span, list[Item]] = {
        span: [] for span in spans or [Span.model_construct(min=min(lengths), max=max(lengths))]
    }
    for number, (item, length) in enumerate(zip(items, lengths, strict=True), 1):
        span = next((span for span in cells if span.min <= length <= span.max), None)
        if span is None:
            raise UserError(f"input {number} of {task.name} has length {length}, which lengths.{task.name} leaves out.")
        cells[span].append(item)
    for span, members in cells.items():
        if not members:
            raise UserError(f"no input of {task.name} has length {span}; remove that from lengths.{task.name}.")
        if len(members) > (experiment.items or len(members)):
            raise UserError(
                f"items is {experiment.items}, but {task.name} has {len(members)} inputs of length {span}, and none is "
                "dropped. Remove `items`, or shorten the file."
            )
    return [Group(task, span, len(cells[span]), cells[span]) for span in sorted(cells, key=_order)]


def _order(span: Span) -> tuple[int, int]:
    return span.min + span.max, span.min


def _check_probe(probe: Probe, group: Group, templates: Mapping[str, Template], models: Mapping[str, Model]) -> None:
    task = group.task
    if task.missing_features and not task.has_true_states:
        raise UserError(f"on {task.name}: {task.missing_features[0]}")
    if not task.has_true_states:
        raise UserError(
            f"a probe looks at one update of a state, but {task.name} is not a fold over its input. "
            "Give that task an experiment of its own."
        )
    if probe.template not in templates:
        raise UserError(f"on {task.name}: {unknown('template', probe.template, templates)}")
    try:
        with blaming(source_of(task)):
            tracer_for(task, templates[probe.template])
    except UserError as error:
        raise UserError(f'the template "{probe.template}" ', *error.args) from None
    rivals_of(probe, task, templates)
    if isinstance(probe.positions, list) and max(probe.positions) > group.span.min:
        raise UserError(f"positions has {max(probe.positions)}, but {task.name} has length {group.span}. Lower it.")
    if probe.inside and (bare := [slug for slug, model in models.items() if not model.weights_name]):
        raise UserError(
            f"inside needs the weights of {bare[0]}. Give that model `weights`, a name on Hugging Face or a folder, "
            "or leave it out of this experiment's `models`."
        )


def _check_fit(condition: Condition, group: Group, templates: Mapping[str, Template], taught: str | None) -> None:
    """`taught` is the model's slug, if it is shown worked examples."""
    task, kind = group.task, kind_of(group.task)
    kind.check_protocol(condition)
    kind.check_size(condition, group.span.min, group.given or ())
    if condition.protocol.needs_partner and group.given and group.size < 2:
        raise UserError(f'"{condition}" needs two inputs of {task.name} or more at length {group.span}.')
    if condition.template and condition.template not in templates:
        raise UserError(f'"{condition}" on {task.name}: {unknown("template", condition.template, templates)}')
    if taught and condition.template and not kind.can_write_examples(templates[condition.template]):
        raise UserError(
            f'"{condition}": {taught} is shown worked examples, but this template has no `line` to write them '
            f"with for {task.name}. Add one, or set examples: 0."
        )
