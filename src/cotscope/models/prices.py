"""What a model's tokens cost."""

from datetime import UTC, datetime, timedelta
from functools import cache
from math import ceil
from typing import Any

from cotscope.params.model import Model, Price
from cotscope.params.urls import is_loopback

_TOKENS = 1000
# No provider's price rises with a prompt that is shorter than this.
_LONG_PROMPT = 30_000
# The list has the price of the usual tier. These cost no more than that.
_LISTED_TIERS = (None, "auto", "default", "flex")
# Where the list has no price for a dearer tier: the highest factor that it has for OpenAI's priority tier.
_DEAREST_TIER = 2.5


def price_of(model: Model) -> Price | None:
    """The price in params, or else the provider's list price as genai-prices has it, at its dearest hour."""
    if model.price or model.is_local:
        return model.price or Price(input=0, output=0)
    if is_loopback(model.base_url[0]) or model.extra_body.get("service_tier") not in _LISTED_TIERS:
        return None
    return _list_price(model.name, model.base_url[0])


def price_at_length(price: Price, model: Model, prompt_tokens: float) -> Price:
    """Some list prices rise with a long prompt. This raises `price` by as much."""
    if prompt_tokens < _LONG_PROMPT or model.is_local:
        return price
    usual = price_of(model.model_copy(update={"price": None}))
    if model.price not in (None, usual):
        return price
    long = usual and _list_price(model.name, model.base_url[0], ceil(prompt_tokens / _TOKENS) * _TOKENS)
    if not usual or not long:
        return price
    return Price(**{name: rate and rate * getattr(long, name) / getattr(usual, name) for name, rate in price})


def surcharge(model: Model, tier: str | None) -> float:
    """The factor on a model's price where a reply was served in a dearer tier than the request named."""
    if tier is None or model.extra_body.get("service_tier") not in _LISTED_TIERS:
        return 1.0
    usual, dearer = (_list_price(model.name, model.base_url[0], tier=one) for one in (None, tier))
    if not (usual and dearer and usual.output) or dearer == usual:
        return _DEAREST_TIER
    return max(dearer.input / usual.input if usual.input else 1, dearer.output / usual.output)


@cache
def _list_price(name: str, address: str, prompt: int = _TOKENS, tier: str | None = None) -> Price | None:
    """The rates of a call whose prompt has this many tokens."""
    from genai_prices import Usage, calc_price

    context: Any = {"service_tier": tier} if tier else None

    def per_million(hour: datetime, **tokens: int) -> float:
        usage = Usage(input_tokens=prompt, **tokens)
        listed = calc_price(usage, name, provider_api_url=address, genai_request_timestamp=hour, price_context=context)
        return float((listed.output_price if "output_tokens" in tokens else listed.input_price) * 1_000_000 / prompt)

    try:
        week = [datetime.now(UTC) + timedelta(hours=hours) for hours in range(7 * 24)]
        dearest = max(week, key=lambda hour: per_million(hour) + per_million(hour, output_tokens=prompt))
    except LookupError:
        return None
    return Price(
        input=per_million(dearest),
        output=per_million(dearest, output_tokens=prompt),
        cached_input=per_million(dearest, cache_read_tokens=prompt),
        cache_write=per_million(dearest, cache_write_tokens=prompt),
    )
