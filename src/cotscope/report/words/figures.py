"""Numbers and lists as sentences hold them."""

from collections.abc import Sequence

from cotscope.statistics import Gap, Share


def percent(share: Share | Gap) -> str:
    return f"{share.value:z.1%} (95% interval {share.low:z.1%} to {share.high:.1%})"


def points(gap: Share | Gap, sign: str = "+") -> str:
    """A difference in percentage points. With no `sign`, only a negative one has any."""
    value, low, high = (f"{100 * figure:{sign}z.1f}" for figure in (gap.value, gap.low, gap.high))
    return f"{value} points (95% interval {low} to {high})"


def about(share: float) -> str:
    return "all" if share > 0.995 else f"about {share:.0%}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}" if number == 1 else f"{number:,.0f} {noun}s"


def listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]


def right(share: Share) -> str:
    return f"{share.value:.0%} right ({100 * share.low:.0f} to {100 * share.high:.0f})"
