"""How far a model gets, in words: its horizon, or else its accuracy."""

from cotscope.analysis.horizons import CutOff, Horizon
from cotscope.analysis.labels import Accuracy
from cotscope.report.words.conditions import template_in_words
from cotscope.report.words.figures import counted, points
from cotscope.scores import TaskFacts
from cotscope.statistics import Gap, opposite

_BASES = {
    "steps": "by their first wrong steps",
    "traces": "by whether each holds a wrong step",
    "answers": "by their final answers, allowing for luck, since their steps are unreadable or disagree with those",
    "weights": "by where the model's likeliest words leave a faultless trace, which makes it a lower bound",
}
_SET_BY = {
    "truncated": "replies that are cut off at the token limit",
    "too_long": "prompts that overflow the context",
    "unparsed": "replies with no readable result",
    "refused": "refusals",
}
_MOST_LABELS, _MOST_GAPS = 4, 3


def how_far(horizon: Horizon, task: TaskFacts) -> str:
    steps = counted(horizon.length, task.step_unit)
    keeps = task.words.keeps_half
    if horizon.basis == "weights":
        least = f" (at least {horizon.low:,.0f})" if horizon.low else ""
        text = f"{keeps} for about {steps} or more{least}."
    elif horizon.over:
        text = f"{keeps} for over {steps}."
    elif horizon.length < 1:
        text = f"Most of its attempts go wrong at the very first {task.step_unit}."
    else:
        text = f"{keeps} up to about {steps} ({horizon.low:,.0f} to {horizon.high:,.0f})."
    if horizon.set_by and not horizon.over:
        text += f" That is set by {_SET_BY[horizon.set_by]}."
    return text


def cut_off_sentence(cut_off: CutOff) -> str:
    return (
        f"From length {cut_off.length:,} on, the token limit ended {cut_off.count:,} of {cut_off.chains:,} chains "
        "before any step went wrong, so those lengths say nothing of the model. Raise the limit (max_tokens), and the "
        "cap if it is tight."
    )


def how_measured(horizon: Horizon, task: TaskFacts, searched: int) -> str:
    """`searched` counts the chains that a search ran, which have a table of their own."""
    measured = task.words.measured.format(
        chains=f"{horizon.chains:,}",
        template=template_in_words(horizon.template),
        numbered="numbered" if horizon.layout == "numbered" else "not numbered",
        basis=_BASES[horizon.basis],
    )
    if 0 < searched < horizon.chains:
        measured += f". The search ran {searched:,} of them, and the study's other conditions ran the rest"
    return f"The horizon was measured on {measured}."


def how_often_right(accuracies: list[Accuracy]) -> str:
    sentences = []
    for label, share, (shortest, longest) in accuracies[:_MOST_LABELS]:
        who = "It" if len(accuracies) == 1 else f'Under "{label}" it'
        items = counted(share.n, "item")
        if longest:
            items += f" of length {longest}" if shortest == longest else f" of lengths {shortest} to {longest}"
        sentences.append(
            f"{who} is right on {share.value:.0%} ({100 * share.low:.0f} to {100 * share.high:.0f}) of {items}."
        )
    rest = accuracies[_MOST_LABELS:]
    if rest:
        sentences.append(f"The other labels ({len(rest)}) do no better.")
    return " ".join(sentences)


def labels_compared(gaps: dict[tuple[str, str], Gap] | None) -> str | None:
    """Which labels of a scored file beat which."""
    if gaps is None:
        return None
    if not gaps:
        return "Its labels have no inputs in common, so they cannot be compared."
    shown = []
    for (first, second), gap in gaps.items():
        if gap.significant:
            winner, loser, lead = (first, second, gap) if gap.value > 0 else (second, first, opposite(gap))
            shown.append(f'"{winner}" beats "{loser}" by {points(lead)}')
    if not shown:
        return "On the inputs that they share, no label is shown to beat another."
    more = "; and more" if shown[_MOST_GAPS:] else ""
    return f"On the inputs that they share, {'; '.join(shown[:_MOST_GAPS])}{more}."
