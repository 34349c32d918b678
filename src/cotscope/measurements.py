"""What one pass through a model's weights gives. It is stored as a reply is, with this as its text."""

from pydantic import BaseModel

SHARES = ("latest", "stale", "input", "other")
ATTENTION = (*SHARES, "sink", "epsilon")
"""`sink`, the first token's share, is part of `other`."""
# Attention is stored in whole parts of this.
PARTS = 100_000


class Chances(BaseModel):
    """That a part of a line comes out as the trace has it, and that it comes out wrong. The rest is other wording."""

    right: float
    wrong: float


class MeasuredStep(BaseModel):
    """What the weights show of one step."""

    position: int
    read: Chances | None = None
    update: Chances
    recall: Chances | None = None
    """The start of the update, where a line repeats the old value before it writes the new one."""
    greedy: str | None = None
    """`wrong` or `wording`, if the likeliest token leaves the trace in this line."""
    attention: list[list[int]] | None = None
    """For each layer, the figures of `ATTENTION`, where the line's first state is predicted."""
    tokens: list[int] | None = None
    """How many there are in the latest step, the older ones and the input."""


class Measurement(BaseModel):
    """What one pass through the weights shows."""

    steps: list[MeasuredStep]
    leaves_at: int | None = None
    """The first token of the trace, from 0, that is not the likeliest."""
    hidden_tokens: int = 0
    """How many tokens the view's mask hides from the last line."""


class WeightsFacts(BaseModel):
    """What stands for the weights in keys: a commit on the hub, or the hash of a folder."""

    revision: str
    dtype: str
