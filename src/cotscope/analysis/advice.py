"""A diagnosis in plain sentences, and as a record."""

from dataclasses import asdict
from math import ceil
from typing import Any, NamedTuple

from cotscope.analysis.causes.controls import PARTS, Diagnosis, failure_rate
from cotscope.analysis.scores import CellScores
from cotscope.core.statistics import Gap, Share

TITLES = {
    "none": "No fault to explain",
    "truncation": "Replies are cut off",
    "format": "Answers are not in the form asked for",
    "interference": "Old states in the context interfere",
    "context_length": "A long context harms, whatever it holds",
    "chunk_size": "Too many elements in one call",
    "step_errors": "Errors at single steps add up",
    "inconclusive": "Inconclusive",
}
GAP_LABELS = {"delta_sui": "Δ_SUI"} | {name: name.replace("_", " ") for name in PARTS}
_FINDINGS = {
    "none": "One chain of thought is right on {size} of items, which clears the target of {target}.",
    "truncation": (
        "Its replies are cut off: {size} of single chains hit the token limit or the context, which is over half of "
        "their failures."
    ),
    "format": (
        "It does not write its result in the form asked for: {size} of single chains have none that can be read, which "
        "is over half of their failures."
    ),
    "interference": (
        "Old states interfere: with unrelated text of the same length in place of its own earlier steps, the model "
        "gains {size}. That is a lower bound, since it covers earlier chunks only."
    ),
    "context_length": (
        "A long context harms, whatever it holds: with unrelated text taken out of it, the model gains {size}."
    ),
    "chunk_size": (
        "One call gets too many elements: given the input in chunks, with all its earlier steps still in view, the "
        "model gains {size}. That does not rule out interference within one call."
    ),
    "step_errors": (
        "Single steps go wrong whatever the context holds: one chain of thought fails on {size} of items, and no way "
        "of sending the input in chunks moves that by 10 points or cuts the error per step by 40%."
    ),
}
_REMEDIES = {
    "none": "Nothing needs to change.",
    "truncation": "Raise max_tokens or the context size, and run again before looking for another cause.",
    "format": "Show more worked examples, with a template, or reword the prompt's ending, and run again.",
    "interference": "Solve in chunks of about {elements} elements, and pass on nothing but the state.",
    "context_length": "Keep the context short: chunks of about {elements} elements, with only the state passed on.",
    "chunk_size": "Give the model about {elements} elements in a call; the history may stay.",
    "step_errors": "Chunks will help little. Try a step template, a vote among samples, or a stronger model.",
}
_POWER = "Finding a 10-point gap at 80% power takes about {items:,} items a cell."
_WAYS_ON = {
    "missing_controls": "To look for the cause, add them to the experiment's conditions. The task must be a fold.",
    "cut_prompts": "Raise the server's context size, then change the model's revision so that the calls are made anew.",
    "chance": "Try shorter lengths. {power}",
    "non_answers": "They could explain a gap by themselves; a higher max_tokens or worked examples may even them out.",
    "reasoning": "Turn the model's reasoning off, so that its steps are part of the reply.",
    "few_failures": "Run more items to be sure of it.",
    "harm": "Look at how chunks fail in the traces: the model may be misusing the start state or the earlier turns.",
    "few_items": "{power}",
}


class Finding(NamedTuple):
    where: str
    title: str
    conclusive: bool
    paragraphs: list[str]


def percent(share: Share) -> str:
    return f"{share.value:.1%} (95% interval {share.low:.1%} to {share.high:.1%})"


def points(gap: Gap) -> str:
    return f"{100 * gap.value:+.1f} points (95% interval {100 * gap.low:+.1f} to {100 * gap.high:+.1f})"


def about(share: float) -> str:
    return "all" if share > 0.995 else f"about {share:.0%}"


def elements_per_chunk(cell: CellScores, chunks: int) -> int:
    return ceil((cell.mean("length") or 0) / chunks)


def runs_on(cell: CellScores) -> bool:
    return cell.facts.ran_on > cell.outcomes["truncated"] / 2


def size_of(diagnosis: Diagnosis, cause: str) -> Share | Gap:
    if cause == diagnosis.cause and diagnosis.size:
        return diagnosis.size
    return diagnosis.gaps.get(cause) or failure_rate(diagnosis.base)


def finding_of(diagnosis: Diagnosis, cause: str) -> str:
    base, size = diagnosis.base, size_of(diagnosis, cause)
    amount = points(size) if isinstance(size, Gap) else percent(size)
    text = _FINDINGS[cause].format(size=amount, target=f"{100 * diagnosis.target:g}%")
    ratio = diagnosis.filler_token_ratio
    if cause in PARTS:
        text += f" It accounts for {about(diagnosis.shares[cause])} of the failures."
    if cause == "truncation" and runs_on(base):
        text += " Most of those replies run on past the end of the input until they are cut off."
    if cause in ("interference", "context_length") and ratio and not 0.8 <= ratio <= 1.25:
        text += f" Caution: by the server's count the filler's prompts were {ratio:.2f} times as long as the history's."
    return text


def finding(diagnosis: Diagnosis) -> str:
    base = diagnosis.base
    accuracy = f"{base.condition} is right on {percent(base.accuracy)} of {base.n:,} items."
    if diagnosis.size is None:
        return f"{accuracy} No cause can be named: {diagnosis.reason}."
    text = " ".join(finding_of(diagnosis, cause) for cause in diagnosis.shares or [diagnosis.cause])
    return f"{accuracy} {text}" if diagnosis.cause in PARTS else text


def remedy_for(diagnosis: Diagnosis, cause: str) -> str:
    base = diagnosis.base
    if cause == "truncation" and base.outcomes["too_long"] > base.outcomes["truncated"]:
        return "The prompts and max_tokens together overflow the context. Lower max_tokens, or raise the context size."
    if cause == "truncation" and runs_on(base):
        return "More tokens would not help. Send fewer elements in a call, or show worked examples that stop in time."
    return _REMEDIES[cause].format(elements=elements_per_chunk(base, diagnosis.chunks or 1))


def remedy(diagnosis: Diagnosis) -> str:
    if diagnosis.cause != "inconclusive":
        return remedy_for(diagnosis, diagnosis.cause)
    if diagnosis.recorded:
        return "A cause takes calls that these replies lack; `cotscope diagnose` makes them on a live endpoint."
    if diagnosis.elsewhere:
        return "See the diagnosis of that experiment."
    needed = diagnosis.items_needed or 0
    power = _POWER.format(items=needed) if needed > diagnosis.base.n else "More items would narrow the intervals."
    return _WAYS_ON[diagnosis.obstacle or ""].format(power=power)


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
    how = f", which is {elements_per_chunk(cell, chunks)} elements a chunk" if chunks > 1 else ""
    cost = f"{cell.tokens:,.0f} tokens" if cell.tokens is not None else f"{cell.mean('calls') or 0:,.1f} calls"
    return (
        f"The cheapest condition whose interval clears {target} is {cell.condition}{how}: {percent(cell.accuracy)} "
        f"for {cost} an item. It was picked among several, so confirm it: run that condition alone on another seed."
    )


def findings(diagnoses: list[Diagnosis]) -> list[Finding]:
    """Those that name a cause come first. A cell without controls has nothing to add to the tables."""
    found = []
    for one in (one for one in diagnoses if one.obstacle != "missing_controls"):
        model, task, length = one.base.place
        where = f"{model}, {task}, L = {length}" + (f", N = {one.chunks}" if one.chunks else "")
        where += f", {one.base.parsed.template} template" if one.base.parsed.template else ""
        gaps = "; ".join(_gap(label, one.gaps[name]) for name, label in GAP_LABELS.items() if name in one.gaps)
        paragraphs = [
            finding(one),
            f"Gaps: {gaps}." if gaps else "",
            f"{remedy(one)} {choice(one)}",
        ]
        found.append(Finding(where, TITLES[one.cause], one.cause != "inconclusive", list(filter(None, paragraphs))))
    return sorted(found, key=lambda finding: not finding.conclusive)


def _gap(label: str, gap: Gap) -> str:
    doubt = not gap.significant and (gap.low > 0 or gap.high < 0)
    return f"{label} {points(gap)}" + ", which is not significant once corrected for the many tests" * doubt


def record(diagnosis: Diagnosis) -> dict[str, Any]:
    """An entry of diagnosis.json."""
    base, cheapest = diagnosis.base, diagnosis.cheapest
    return {
        "model": base.model,
        "experiment": diagnosis.experiment,
        "task": base.task,
        "length": int(base.length) if base.length.isdigit() else base.length,
        "chunks": diagnosis.chunks,
        "template": base.parsed.template,
        "cause": diagnosis.cause,
        "shares": diagnosis.shares,
        "obstacle": diagnosis.obstacle,
        "reason": diagnosis.reason,
        "size": diagnosis.size and asdict(diagnosis.size),
        "accuracy": {cell.condition: asdict(cell.accuracy) for cell in diagnosis.rungs.values()},
        "chance": base.facts.chance,
        "gaps": {name: asdict(gap) for name, gap in diagnosis.gaps.items()},
        "filler_token_ratio": diagnosis.filler_token_ratio,
        "items_needed": diagnosis.items_needed,
        "target": diagnosis.target,
        "cheapest": cheapest
        and {
            "condition": cheapest.condition,
            "elements_per_chunk": elements_per_chunk(cheapest, cheapest.parsed.chunks),
            "tokens": cheapest.tokens,
            "accuracy": asdict(cheapest.accuracy),
        },
        "finding": finding(diagnosis),
        "advice": f"{remedy(diagnosis)} {choice(diagnosis)}".strip(),
    }
