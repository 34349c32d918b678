"""A model's settings, as params.yaml, a recipe or a program gives them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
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
    Section,
    Whole,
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
_SET_BY_COTSCOPE = {"model", "messages", "stream", "n", "temperature", "max_tokens", "max_completion_tokens"}


def _leaves_ours_alone(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    clash = sorted(_SET_BY_COTSCOPE & body.keys())
    if clash:
        raise ValueError(f'"{clash[0]}" is set by cotscope or by a key of the model; remove it here.')
    return body


RequestFields = Annotated[dict[str, JsonValue], AfterValidator(_leaves_ours_alone)]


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
