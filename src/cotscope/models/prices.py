"""What a model's tokens cost."""

from datetime import UTC, datetime, timedelta
from functools import cache

from cotscope.core.params import Model, Price
from cotscope.models.addresses import is_loopback

_TOKENS = 1000


def price_of(model: Model) -> Price | None:
    """The price in params, or else the provider's list price as genai-prices has it, at its dearest hour."""
    if model.price or model.is_local:
        return model.price or Price(input=0, output=0)
    return None if is_loopback(model.base_url[0]) else _list_price(model.name, model.base_url[0])


@cache
def _list_price(name: str, address: str) -> Price | None:
    from genai_prices import Usage, calc_price

    def per_million(hour: datetime, **tokens: int) -> float:
        listed = calc_price(Usage(**tokens), name, provider_api_url=address, genai_request_timestamp=hour)
        return float(listed.total_price * 1_000_000 / _TOKENS)

    try:
        week = [datetime.now(UTC) + timedelta(hours=hours) for hours in range(7 * 24)]
        dearest = max(week, key=lambda hour: per_million(hour, input_tokens=_TOKENS, output_tokens=_TOKENS))
    except LookupError:
        return None
    return Price(
        input=per_million(dearest, input_tokens=_TOKENS),
        output=per_million(dearest, output_tokens=_TOKENS),
        cached_input=per_million(dearest, input_tokens=_TOKENS, cache_read_tokens=_TOKENS),
        cache_write=per_million(dearest, input_tokens=_TOKENS, cache_write_tokens=_TOKENS),
    )
