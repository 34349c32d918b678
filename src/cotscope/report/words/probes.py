"""What a reader should know of an answer's probes, besides the causes that they show."""

from collections.abc import Iterator, Sequence

from cotscope.analysis.answers import Answer
from cotscope.analysis.causes.views import ViewTest
from cotscope.analysis.probes import Comparison, Probes
from cotscope.report.words.conditions import template_in_words
from cotscope.report.words.figures import points

WAYS = {
    "prefill": "by continuing a faultless trace",
    "turn": "by asking for the next line of a trace in the user's turn",
    "weights": "from the weights, on a faultless trace",
}
_VIEWS = {
    "numbered": "Numbering the elements",
    "blank": "Blanking out old states",
    "mask-states": "Hiding old states from attention",
    "recent": "Dropping older lines",
}


def on_old_states(answer: Answer) -> str | None:
    """What the probes say of old states, where those are no cause."""
    if any(cause.cause == "interference" for cause in answer.causes):
        return None
    usable = [probes for probes in answer.probes if not probes.ignores_prefill]
    for view in ("mask-states", "blank"):
        for probes in usable:
            change = probes.change(Comparison(view, "full", "update"))
            if change:
                size = "under 0.2 points" if max(-change.low, change.high) < 0.002 else points(change)
                return f"Hiding its old states is not shown to help: wrong updates of the state change by {size}."
    return None


def probe_notes(settings: Sequence[Probes], tests: Sequence[ViewTest]) -> Iterator[str]:
    for probes in settings:
        yield f"Steps were probed {WAYS[probes.method]}."
        if probes.ignores_prefill:
            yield (
                "Most replies start the trace afresh, so the server seems to ignore the prefill, and no cause is named "
                "from them. Set prefill: false."
            )
        else:
            cautions = _cautions(probes, [test for test in tests if test.probes is probes])
            if len({one.template for one in settings}) == 1:
                yield from cautions
            else:
                yield from (f"With {template_in_words(probes.template)}: {text}" for text in cautions)
    if {probes.layout for probes in settings if not probes.ignores_prefill} == {"numbered"}:
        yield "An input that is numbered already cannot show a lost place; set layout: flat to test for that."


def _cautions(probes: Probes, tests: list[ViewTest]) -> Iterator[str]:
    if probes.rows["reasoned"].mean() > 0.5:
        yield "The model reasons out of sight, and may have redone the work there instead of going on from the trace."
    for test in tests:
        if test.effect.significant and test.effect.high < 0 and test.sign < 0:
            view, _, part = test.comparisons[0]
            yield (
                f"{_VIEWS[view]} (the view {view}) does harm: it raises the chance of a wrong {part} by "
                f"{-100 * test.effect.value:.1f} points. That is no cause."
            )
    growth = probes.growth("step")
    if growth and growth.significant and growth.value > 0:
        yield (
            f"Steps in the second half of a trace go wrong {100 * growth.value:.1f} points more often than those in "
            "the first."
        )
    apart = max(map(probes.apart, probes.views))
    if apart > 0.1:
        yield f"In one view, {apart:.0%} of steps were in other words or could not be scored, and are left out."
