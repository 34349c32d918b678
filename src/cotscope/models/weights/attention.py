"""An attention function for transformers that can hide tokens from others, and measure where attention goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

NAME = "cotscope"
LATEST, STALE, INPUT, OTHER = range(4)


@dataclass
class Watch:
    """What to do in every layer of one forward call. Tensors have a row for each query, and a column for each key."""

    hidden: torch.Tensor | None = None
    rows: torch.Tensor | None = None
    """The queries whose attention is measured; `groups` says for each of them which group every key is in."""
    groups: torch.Tensor | None = None
    layers: list[torch.Tensor] = field(default_factory=list)
    """For each layer and measured query: the four groups' shares, the first token's, and epsilon."""


_watch: ContextVar[Watch] = ContextVar("watch")


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)


def attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    watch, queries, keys = _watch.get(), query.shape[2], key.shape[2]
    allowed = attention_mask
    if allowed is None:
        allowed = torch.ones(1, 1, queries, keys, dtype=torch.bool, device=query.device).tril(keys - queries)
    if watch.hidden is not None:
        allowed = allowed & ~watch.hidden
    key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], dim=1) for part in (key, value))
    if watch.rows is not None and watch.groups is not None:
        weights = _weights(query[:, :, watch.rows], key, allowed[:, :, watch.rows], options)
        watch.layers.append(_figures(weights[0], value[0].float(), watch.groups))
    if options.get("softcap") is None and options.get("s_aux") is None:
        output = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, allowed, scale=options.get("scaling")
        )
    else:
        output = _weights(query, key, allowed, options).to(value.dtype) @ value
    return output.transpose(1, 2).contiguous(), None


def _weights(query: torch.Tensor, key: torch.Tensor, allowed: torch.Tensor, options: dict[str, Any]) -> torch.Tensor:
    scores = query.float() @ key.float().mT * (options.get("scaling") or query.shape[-1] ** -0.5)
    cap = options.get("softcap")
    if cap:
        scores = (scores / cap).tanh() * cap
    scores = scores.masked_fill(~allowed, -torch.inf)
    sinks = options.get("s_aux")
    if sinks is None:
        return scores.softmax(-1)
    # Some models learn a sink that is no token, and takes its share of the softmax.
    sinks = sinks.float().view(1, -1, 1, 1).expand(*scores.shape[:-1], 1)
    return torch.cat([scores, sinks], -1).softmax(-1)[..., :-1]


def _figures(weights: torch.Tensor, values: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    """Means over heads. Epsilon is the norm of the older steps' part of a head's output, over that of the whole."""
    mean = weights.mean(0)
    shares = [(mean * (groups == group)).sum(-1) for group in (LATEST, STALE, INPUT)]
    stale, whole = (weights * (groups == STALE)) @ values, weights @ values
    epsilon = (stale.norm(dim=-1) / whole.norm(dim=-1).clamp_min(1e-12)).mean(0)
    learnt_sink = (1 - mean.sum(-1)).clamp_min(0)
    other = (mean * (groups == OTHER)).sum(-1) + learnt_sink
    return torch.stack([*shares, other, mean[:, 0] + learnt_sink, epsilon], -1)


AttentionInterface.register(NAME, attend)
AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
