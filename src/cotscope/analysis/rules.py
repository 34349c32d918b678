"""The causes that an intervention can show.

Five more causes need no rule. Replies that are cut off (`truncation`) or unreadable (`format`) are counted, as are
chunks that start afresh (`ignores_state`) and facts that a policy leaves out (`dropped`). `step_errors` is what is left
when no intervention helps.
"""

from typing import NamedTuple

from cotscope.analysis.probes import Comparison

CONTROLS = ("cot", "history", "filler", "ssq")
"""Each differs from the one before it in one thing."""


class Rule(NamedTuple):
    """The evidence for one cause. Either kind is enough by itself."""

    controls: tuple[str, str] | None = None
    """The control that removes the cause, and the one before it."""
    views: tuple[tuple[Comparison, ...], ...] = ()
    """Tests by probes. One holds if the view lowers the error in every comparison of it."""
    sign: int = -1
    """1 where the view brings the cause in, and so must raise the error."""


RULES = {
    "lost_place": Rule(views=((Comparison("numbered", "full", "read"),),)),
    "chunk_size": Rule(controls=("history", "cot")),
    "interference": Rule(
        controls=("filler", "history"),
        views=(
            (Comparison("blank", "full", "update"),),
            (Comparison("mask-states", "full", "update"), Comparison("mask-states", "mask-placebo", "update")),
        ),
    ),
    "context_length": Rule(
        controls=("ssq", "filler"),
        views=((Comparison("recent", "blank", "update"), Comparison("recent", "full", "update")),),
    ),
    "self_conditioning": Rule(views=((Comparison("errors", "full", "update"),),), sign=1),
}
PARTS = {name: rule.controls for name, rule in RULES.items() if rule.controls}
"""The gaps between controls, by cause. They add up to Δ_SUI."""
CONVERSATION_PARTS = {"interference": ("padded", "whole"), "context_length": ("fact-only", "padded")}
"""The same for a conversation."""
