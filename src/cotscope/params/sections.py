"""The sections of params.yaml as validated types. A model's settings are in model.py."""

import re
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from cotscope.errors import unknown
from cotscope.params.fields import (
    Amount,
    Count,
    Names,
    Positive,
    Section,
    Slug,
    Whole,
    checked,
    distinct,
    listed,
)
from cotscope.params.model import (
    Dtype,
    Examples,
    Model,
)

MAX_ITEMS = 1_000_000
MAX_LENGTH = 2_000


Length = Annotated[Count, Field(le=MAX_LENGTH)]


class Span(Section):
    """The lengths of one cell: `8`, `{min: 20, max: 35}` or `20-35`."""

    min: Length
    max: Length

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, data: Any) -> Any:
        if isinstance(data, str) and (match := re.fullmatch(r"(\d+) *[-–] *(\d+)", data)):
            return {"min": match[1], "max": match[2]}
        return data if isinstance(data, dict | Span) else dict.fromkeys(("min", "max"), checked(Length, data))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above max, {self.max}.")
        return self

    def __str__(self) -> str:
        return str(self.min) if self.min == self.max else f"{self.min}-{self.max}"


Spans = Annotated[list[Span], BeforeValidator(listed), Field(min_length=1), AfterValidator(distinct)]


Width = Annotated[Count, Field(le=32)]


class Tree(Section):
    """The size of a tree of thoughts."""

    width: Annotated[Width, Field(ge=2)] = 3
    rounds: Width = 3
    votes: Width = 3


class Graph(Section):
    """The size of a graph of thoughts."""

    width: Annotated[Width, Field(ge=2)] = 3
    rounds: Width = 1


class StepTemplate(Section):
    """A step template of the study's own."""

    writes: Annotated[str, Field(min_length=1)]
    line: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, data: Any) -> Any:
        return {"writes": data} if isinstance(data, str) else data


TEXT_VIEWS = ("full", "numbered", "blank", "recent", "errors")
MASKS = ("mask-states", "mask-placebo", "mask-lines")
RIVAL = "rival:"
"""Before the name of a template, it names the view that shows a faultless trace in that template."""


class Probe(Section):
    """Which steps to probe, and under which views."""

    template: Slug = "correct"
    views: Names | None = None
    positions: Length | Annotated[list[Length], Field(min_length=1), AfterValidator(distinct)] = 5
    """How many to draw for each item, or which to take."""
    inside: bool = False
    rivals: Annotated[list[str], BeforeValidator(listed), AfterValidator(distinct)] = []
    """Other templates, in which the same traces are measured."""
    dtype: Dtype | None = None

    @model_validator(mode="after")
    def _known_views(self) -> Self:
        if self.rivals and not self.inside:
            raise ValueError("rivals are compared on the weights. Set inside: true, or let search: [fix] race them.")
        if self.dtype and not self.inside:
            raise ValueError("dtype is the type that the weights are run in. Set inside: true, or remove it.")
        for view in self.views or ():
            if view in MASKS and not self.inside:
                raise ValueError(f'"{view}" masks attention, which needs the weights. Set inside: true.')
            if view not in (*TEXT_VIEWS, *MASKS):
                raise ValueError(unknown("view", view, (*TEXT_VIEWS, *MASKS)))
        return self

    @property
    def chosen_views(self) -> list[str]:
        """With the views that the named ones are compared with."""
        named = {"full", *(self.views or (("numbered", *MASKS) if self.inside else TEXT_VIEWS))}
        named |= {other for view, other in (("recent", "blank"), ("mask-states", "mask-placebo")) if view in named}
        return [view for view in (*TEXT_VIEWS, *MASKS) if view in named]


class SearchBudget(Section):
    """The cap for all of an experiment's searches together, in all runs."""

    max_calls: Annotated[Whole, Field(ge=0)] | None = None
    max_cost: Amount | None = None


class Scope(Section):
    """The models, tasks, lengths and items that one condition is run on. What is left out is not narrowed."""

    models: Names | None = None
    tasks: Names | None = None
    lengths: Spans | None = None
    items: Count | None = None

    def includes(self, model: str, task: str, span: Span) -> bool:
        narrowed = (model, self.models), (task, self.tasks), (span, self.lengths)
        return all(allowed is None or value in allowed for value, allowed in narrowed)


class Experiment(Section):
    """Tasks, and what to do with them: conditions, probes or searches."""

    tasks: Names
    report: Literal["sui", "scot"] | None = None
    models: Names | None = None
    lengths: dict[str, Spans] = {}
    items: Annotated[Count, Field(le=MAX_ITEMS)] | None = None
    conditions: Names | None = None
    baseline: str | None = None
    only: dict[str, Scope] = {}
    examples: Examples | None = None
    cover_steps: bool | None = None
    max_tokens: Count | None = None
    tokens_per_element: dict[str, Positive] = {}
    target: Annotated[Positive, Field(le=1)] = 0.95
    tot: Tree = Tree()
    got: Graph = Graph()
    inputs: dict[str, str] = {}
    prompts: dict[str, str | dict[str, str]] = {}
    templates: dict[Slug, StepTemplate] = {}
    layout: Literal["flat", "numbered"] | None = None
    probe: Probe | None = None
    search: Annotated[list[Literal["horizon", "fix"]], BeforeValidator(listed), AfterValidator(distinct)] = []
    budget: SearchBudget = SearchBudget()
    max_length: Length = MAX_LENGTH
    max_chunk: Count | None = None
    proposer: Slug | None = None
    keep: Annotated[list[Literal["template", "layout"]], BeforeValidator(listed), AfterValidator(distinct)] = []

    @field_validator("search", mode="before")
    @classmethod
    def _searches(cls, value: Any) -> Any:
        return ["horizon", "fix"] if value is True else value or []

    @model_validator(mode="after")
    def _searching(self) -> Self:
        idle = sorted({"budget", "max_length", "proposer"} & self.model_fields_set) if not self.search else []
        if idle:
            raise ValueError(f"{idle[0]} applies to a search only. Add search: [horizon, fix], or remove it.")
        idle = [key for key in ("keep", "max_chunk") if getattr(self, key)]
        if idle and "fix" not in self.search:
            raise ValueError(f"{idle[0]} applies to the search for a fix only. Add search: [fix], or remove it.")
        if self.search and self.tokens_per_element:
            raise ValueError("tokens_per_element does not apply to a search. Give the search an experiment of its own.")
        if self.proposer and "template" in self.keep:
            raise ValueError("a proposer writes new templates, and keep rules those out. Remove one of the two.")
        return self

    @field_validator("probe", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    @field_validator("lengths", mode="before")
    @classmethod
    def _by_task(cls, value: Any) -> Any:
        by_task = isinstance(value, dict) and not value.keys() & {"min", "max"}
        return {} if value is None else value if by_task else {"default": value}

    @field_validator("tokens_per_element", mode="before")
    @classmethod
    def _for_every_task(cls, value: Any) -> Any:
        if value is None:
            return {}
        return value if isinstance(value, dict) else {"default": value}

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that take the place of a model's own in this experiment."""
        settings = self.model_dump(include={"examples", "cover_steps", "max_tokens"}, exclude_none=True)
        if self.probe and self.probe.dtype:
            settings["dtype"] = self.probe.dtype
        return settings

    def applied_to(self, model: Model) -> Model:
        """The model as this experiment asks it."""
        settings = self.overrides
        if self.max_tokens and model.max_completion_tokens:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        return model.model_copy(update=settings)


Cap = Annotated[Amount | None, BeforeValidator(lambda dollars: None if dollars in (inf, "inf") else dollars)]


class Run(Section):
    """How fast and how much to ask. Nothing here changes a reply."""

    concurrency: Annotated[Count, Field(le=4096)] = 64
    dask: str | None = None
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    max_calls: Annotated[Whole, Field(ge=0)] | None = None
    max_cost: Cap = None
    max_total_calls: Annotated[Whole, Field(ge=0)] | None = None
    max_total_cost: Cap = None
    skip_failing: bool = False
    timeout: Positive = 600.0
    patience: Positive = 300.0


class Params(Section):
    """The whole of params.yaml."""

    seed: Whole = 0
    models: Annotated[dict[Slug, Model], Field(min_length=1)]
    experiments: Annotated[dict[Slug, Experiment], Field(min_length=1)]
    run: Run = Run()

    @field_validator("models", "experiments")
    @classmethod
    def _distinct_folders(cls, sections: dict[str, Any]) -> dict[str, Any]:
        distinct([slug.lower() for slug in sections])
        return sections
