"""params.yaml as validated types."""

import re
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from cotscope.errors import MODEL, unknown
from cotscope.params.fields import (
    Amount,
    Count,
    InvalidSetting,
    Names,
    Positive,
    Section,
    Slug,
    Whole,
    checked,
    distinct,
    listed,
)
from cotscope.params.urls import origin_of

OPENAI_URL = "https://api.openai.com/v1"
# The embedded models, and their revisions on Hugging Face.
PINNED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
}
# By local engine. More gain next to nothing, and a kill loses the work of all that are in flight.
CALLS_AT_ONCE = {"embedded": 8, "openvino": 64}
OPENVINO_PRECISION = "int8"
OPENVINO_SETTINGS = {"seed", "top_p", "top_k", "repetition_penalty", "presence_penalty", "frequency_penalty"}
"""What `extra_body` may set for that engine."""
MAX_ITEMS = 1_000_000
MAX_LENGTH = 2_000
_SET_BY_COTSCOPE = {"model", "messages", "stream", "n", "temperature", "max_tokens", "max_completion_tokens"}


def _leaves_ours_alone(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    clash = sorted(_SET_BY_COTSCOPE & body.keys())
    if clash:
        raise ValueError(f'"{clash[0]}" is set by cotscope or by a key of the model; remove it here.')
    return body


RequestFields = Annotated[dict[str, JsonValue], AfterValidator(_leaves_ours_alone)]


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


class Price(Section):
    """Dollars per million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None

    def of(self, prompt_tokens: float, completion_tokens: float, cached: float = 0, written: float = 0) -> float:
        """`cached` and `written` are those of the prompt's tokens that were read from the cache, and written to it."""
        cached = min(cached, prompt_tokens)
        prompt = prompt_tokens * self.input
        for tokens, price in ((cached, self.cached_input), (min(written, prompt_tokens - cached), self.cache_write)):
            prompt += 0 if price is None else tokens * (price - self.input)
        return (prompt + completion_tokens * self.output) / 1e6

    def halved(self) -> "Price":
        return Price(**{name: price / 2 for name, price in self if price is not None})


Examples = Annotated[Whole, Field(ge=0, le=64)]
Dtype = Literal["float32", "bfloat16", "float16"]


class Model(Section):
    """A model and how to ask it. docs/reference/params.md has every key.

    >>> Model(name="my-model", base_url="http://localhost:8000/v1", max_tokens=500).token_limit
    500
    """

    name: Annotated[str, Field(min_length=1)]
    engine: Literal["openai", "embedded", "openvino"] = "openai"
    base_url: Names = [OPENAI_URL]
    api_key_env: str | None = None
    api: Literal["chat", "responses"] = "chat"
    stream: bool = False
    thinking: bool = False
    revision: str | None = None
    same_model: bool = False
    max_tokens: Count | None = 4096
    max_completion_tokens: Count | None = None
    temperature: Amount | None = 0.0
    sample_temperature: Amount | None = 0.7
    extra_body: RequestFields = {}
    merge: bool = False
    examples: Examples = 0
    cover_steps: bool = False
    price: Price | None = None
    context: Annotated[Whole, Field(ge=64)] = 2048
    prefill: bool | None = None
    weights: Annotated[str, Field(min_length=1)] | None = None
    dtype: Dtype | None = None

    if not TYPE_CHECKING:

        def __init__(self, **settings: Any) -> None:
            try:
                super().__init__(**settings)
            except ValidationError as error:
                raise InvalidSetting.of(error, MODEL) from None

        # Otherwise pydantic would go through it whenever it validates a model.
        __init__.__pydantic_base_init__ = True

    @field_validator("revision", mode="before")
    @classmethod
    def _whole_revision(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("base_url")
    @classmethod
    def _addresses(cls, urls: list[str]) -> list[str]:
        for url in urls:
            parts = urlsplit(url)
            if "@" in parts.netloc:
                raise ValueError("holds a user name or password; put the key in the variable named by api_key_env.")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("must be an address such as http://localhost:8000/v1.")
            # Any other query may hold a key, and params get published.
            if parts.query and not re.fullmatch(r"api-version=[\w.-]+", parts.query):
                raise ValueError(
                    "may have no query but Azure's api-version. A key goes into the variable named by api_key_env."
                )
        return [re.sub(r"(?:/chat/completions|/responses)?/*(?=\?|\Z)", "", url) for url in urls]

    @field_validator("api_key_env")
    @classmethod
    def _variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError("must be the name of an environment variable, such as MY_API_KEY, never the key itself.")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        foreign = {"base_url", "api_key_env", "api", "stream"} if self.is_local else {"context", "thinking"}
        clash = sorted(foreign & given)
        if clash:
            raise ValueError(f"{clash[0]} does not apply to engine: {self.engine}; remove it.")
        if self.max_completion_tokens and self.max_tokens and "max_tokens" in given:
            raise ValueError("has both max_tokens and max_completion_tokens; keep one.")
        if self.prefill and self.api == "responses":
            raise ValueError("the Responses API does not continue an assistant's message. Remove prefill.")
        if self.engine == "embedded" and not self.is_file and self.name not in PINNED:
            raise ValueError(f"{unknown('embedded model', self.name, PINNED)} Or name a .gguf file.")
        if self.engine == "openvino" and (strange := sorted(self.extra_body.keys() - OPENVINO_SETTINGS)):
            raise ValueError(f"extra_body: {unknown('setting', strange[0], sorted(OPENVINO_SETTINGS))}")
        return self

    @property
    def is_local(self) -> bool:
        """Whether cotscope runs the model itself, on this machine."""
        return self.engine != "openai"

    @property
    def is_file(self) -> bool:
        return self.engine == "embedded" and self.name.lower().endswith(".gguf")

    @property
    def prefills(self) -> bool:
        return self.is_local if self.prefill is None else self.prefill

    @property
    def weights_name(self) -> str | None:
        """A hub name, with its revision after an @ if it has one, or a folder."""
        return self.weights or (self.hub_name if self.is_local and not self.is_file else None)

    @property
    def hub_revision(self) -> str | None:
        """The revision of a local model that is to be fetched. None stands for the hub's main branch."""
        if self.engine == "openvino" and self.revision:
            return self.revision
        return PINNED.get(self.name) if self.is_local else None

    @property
    def hub_name(self) -> str:
        return f"{self.name}@{self.hub_revision}" if self.hub_revision else self.name

    @property
    def public_name(self) -> str:
        """Its name without the folders of a path, since reports get published."""
        path = Path(self.name).expanduser()
        return path.name if self.is_file or (self.is_local and path.is_absolute()) else self.name

    @property
    def context_limit(self) -> int | None:
        """None stands for the model's own."""
        return self.context if self.engine == "embedded" or "context" in self.model_fields_set else None

    @property
    def token_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


def move_model(settings: dict[str, Any], base_url: str | None, api_key_env: str | None) -> None:
    """Give a model's settings another address or key, where one is named. A key never follows to another server."""
    if base_url:
        earlier = listed(settings.get("base_url", OPENAI_URL))
        settings["base_url"] = base_url
        with suppress(ValueError):
            if not set(map(origin_of, listed(base_url))) <= set(map(origin_of, earlier)):
                settings.pop("api_key_env", None)
    if api_key_env:
        settings["api_key_env"] = api_key_env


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
