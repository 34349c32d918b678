"""A diagnosis by the controls in words: what it found or why it found nothing, and what to do next."""

import re
from typing import NamedTuple

from cotscope.analysis.causes.controls import Diagnosis
from cotscope.analysis.causes.rules import CONTROLS, PARTS
from cotscope.core.statistics import Gap
from cotscope.report.words.causes import WORDS, advice_for, finding_of
from cotscope.report.words.conditions import template_in_words, with_conditions_in_words
from cotscope.report.words.figures import percent, points

GAP_LABELS = {"delta_sui": "Δ_SUI"} | {name: name.replace("_", " ") for name in PARTS}
_TITLES = {"none": "No fault to explain", "inconclusive": "Inconclusive"}
_WAYS_ON = {
    "missing_controls": "To look for the cause, add them to the experiment's conditions. The task must be a fold.",
    "cut_prompts": "Raise the server's context size, then change the model's revision so that the calls are made anew.",
    "unread": "Say where a reply holds its answer: with `answer` in a task's file, or with --answer for a log.",
    "chance": "Try shorter lengths. {power}",
    "non_answers": "They could explain a gap by themselves; a higher max_tokens or worked examples may even them out.",
    "reasoning": "Turn the model's reasoning off, so that its steps are part of the reply.",
    "few_failures": "Run more items to be sure of it.",
    "harm": "Look at how chunks fail in the traces: the model may be misusing the start state or the earlier turns.",
    "few_items": "{power}",
}


class Finding(NamedTuple):
    """One diagnosis as the page and diagnosis.md show it."""

    where: str
    title: str
    conclusive: bool
    paragraphs: list[str]


def findings(diagnoses: list[Diagnosis]) -> list[Finding]:
    """Those that name a cause come first. A cell without controls has nothing to add to the tables."""
    found = []
    for one in (one for one in diagnoses if one.obstacle != "missing_controls"):
        where = "{}, {}, L = {}".format(*one.base.place)
        if one.chunks:
            where += f", N = {one.chunks}"
        if one.base.parsed.template:
            where += f", with {template_in_words(one.base.parsed.template)}"
        paragraphs = [finding(one), f"{remedy(one)} {choice(one)}"]
        gaps = [_gap(label, one.gaps[name]) for name, label in GAP_LABELS.items() if name in one.gaps]
        if gaps:
            paragraphs.insert(1, f"Gaps: {'; '.join(gaps)}.")
        title = _TITLES.get(one.cause) or WORDS[one.cause].title
        found.append(Finding(where, title, not one.obstacle, paragraphs))
    return sorted(found, key=lambda finding: not finding.conclusive)


def finding(diagnosis: Diagnosis) -> str:
    base = diagnosis.base
    accuracy = f"{base.condition} is right on {percent(base.accuracy)} of {base.n:,} items."
    if diagnosis.obstacle:
        return f"{accuracy} No cause can be named: {reason(diagnosis)}."
    if not diagnosis.causes:
        target = f"{100 * diagnosis.target:g}%"
        return (
            f"One chain of thought is right on {percent(base.accuracy)} of items, which clears the target of {target}."
        )
    text = " ".join(map(finding_of, diagnosis.causes))
    return f"{accuracy} {text}" if diagnosis.cause in PARTS else text


def reason(diagnosis: Diagnosis) -> str | None:
    """Why no cause can be named, as the end of a sentence."""
    cells, base = diagnosis.cells, diagnosis.base
    significant = {name: gap for name, gap in diagnosis.gaps.items() if name in PARTS and gap.significant}
    template = f"+{base.parsed.template}" if base.parsed.template else ""
    missing = [f"{name}-{diagnosis.chunks or 'N'}{template}" for name in CONTROLS if name not in cells]
    match diagnosis.obstacle:
        case "missing_controls" if diagnosis.is_puzzle:
            return "a puzzle has no list to cut, and so no controls"
        case "missing_controls" if diagnosis.elsewhere:
            return f'its controls are in the experiment "{diagnosis.elsewhere}"'
        case "missing_controls" if missing:
            return f"controls are missing: {', '.join(missing)}"
        case "missing_controls":
            return "the controls have no items in common, or send the very same prompts"
        case "cut_prompts":
            spoilt = ", ".join(cell.condition for cell in cells.values() if cell.spoilt)
            return f"the server seems to have dropped parts of the prompts of {spoilt}"
        case "unread":
            return f"no answer could be read in {base.facts.unread:,} of its {base.replies:,} replies"
        case "chance":
            return f"no condition is shown to beat chance ({base.facts.chance:.0%}) on {base.n} items"
        case "reasoning":
            return "the steps lie in reasoning text, which the history does not hold"
        case "few_failures":
            return "the accuracy reaches the target, on too few items for its interval to do so"
        case "non_answers":
            rates = [cell.non_answers for cell in cells.values()]
            return f"non-answers range from {min(rates):.0%} to {max(rates):.0%} between the controls"
        case "harm":
            worse, better = next(PARTS[name] for name, gap in significant.items() if gap.value < 0)
            return f"no control is a significant gain over cot, and {worse} does worse than {better}"
        case "few_items" if significant:
            return "one control gains on another, but is not shown to beat a single chain as well"
        case "few_items":
            return "no control is a significant gain, and none is known to leave the error per step as it is"
    return None


def unexplained_gain(diagnosis: Diagnosis) -> str:
    """That chunks help, and what that leaves open."""
    base = diagnosis.base
    if diagnosis.is_puzzle:
        return (
            f"The checker helps: asked for {base.chunk_size(diagnosis.chunks or 1)} moves a call, with illegal replies "
            f"discarded and sampled again, it gains {points(diagnosis.gaps['delta_sui'])} at length {base.length}. The "
            "new samples alone could give that, so it does not show that shorter calls err less."
        )
    text = (
        f"Chunks help: sent {base.chunk_size(diagnosis.chunks or 1)} elements a call with only the state handed on, it "
        f"gains {points(diagnosis.gaps['delta_sui'])} at length {base.length}."
    )
    if any(cause.cause in ("truncation", "format") for cause in diagnosis.causes):
        return text
    open_question = "It is open whether the shorter list, the shorter context or the old states' absence does that"
    with_history = diagnosis.gaps.get("chunk_size")
    if (
        diagnosis.obstacle in ("missing_controls", "non_answers")
        and with_history
        and with_history.significant
        and with_history.value > 0
    ):
        return (
            f"{text} It gains {points(with_history)} with its earlier steps left in view, so old states need not "
            "go for chunks to help."
        )
    if diagnosis.obstacle in ("missing_controls", "reasoning", "non_answers", "cut_prompts"):
        why = reason(diagnosis) or ""
        names = re.findall(r"\b[a-z]+-\d+(?:\+[\w-]+)?", why)
        return f"{text} {open_question}, since {with_conditions_in_words(why, names)}."
    return f"{text} {open_question}."


def remedy(diagnosis: Diagnosis) -> str:
    if diagnosis.causes:
        return advice_for(diagnosis.causes[0])
    if not diagnosis.obstacle:
        return "Nothing needs to change."
    if diagnosis.is_puzzle:
        return "See what goes wrong first in its failures."
    if diagnosis.recorded:
        return "A cause takes calls that these replies lack; `cotscope diagnose` makes them on a live endpoint."
    if diagnosis.elsewhere:
        return "See the diagnosis of that experiment."
    power = "More items would narrow the intervals."
    if (diagnosis.items_needed or 0) > diagnosis.base.n:
        power = f"Finding a 10-point gap at 80% power takes about {diagnosis.items_needed:,} items a cell."
    return _WAYS_ON[diagnosis.obstacle].format(power=power)


def choice(diagnosis: Diagnosis) -> str:
    """Which condition to use."""
    cell, target = diagnosis.cheapest, f"{100 * diagnosis.target:g}%"
    if cell is None:
        best = diagnosis.best or diagnosis.base
        return (
            f"Nothing that was tried is shown to reach your target of {target}. The best is {best.condition}, at "
            f"{percent(best.accuracy)}."
        )
    chunks = cell.parsed.chunks
    how = f", which is {cell.chunk_size(chunks)} elements a chunk" if chunks > 1 else ""
    cost = f"{cell.tokens:,.0f} tokens" if cell.tokens is not None else f"{cell.mean('calls') or 0:,.1f} calls"
    return (
        f"The cheapest condition whose interval clears {target} is {cell.condition}{how}: {percent(cell.accuracy)} "
        f"for {cost} an item. It was picked among several, so confirm it: run that condition alone on another seed."
    )


def _gap(label: str, gap: Gap) -> str:
    if not gap.significant and (gap.low > 0 or gap.high < 0):
        return f"{label} {points(gap)}, which is not significant once corrected for the many tests"
    return f"{label} {points(gap)}"
