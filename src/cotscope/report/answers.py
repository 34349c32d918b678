"""The answers in plain words, as the page, diagnosis.md and the terminal all give them."""

import shlex
from collections import defaultdict
from typing import NamedTuple

from cotscope.analysis.accuracies import Accuracy
from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import Fix, how
from cotscope.analysis.horizons import BASES, Horizon
from cotscope.core.scores import StudyFacts
from cotscope.report.next_steps import NextStep, next_step

LEGEND = "A chain is one attempt at a task, written out step by step. Ranges in brackets are 95% intervals."
_SET_BY = {
    "truncated": "replies that are cut off at the token limit",
    "too_long": "prompts that overflow the context",
    "unparsed": "replies with no readable result",
    "refused": "refusals",
}
_CAUSES = {
    "lost_place": "loses its place",
    "interference": "old states interfere",
    "context_length": "a long context harms",
    "self_conditioning": "errs more after errors",
    "step_errors": "single steps go wrong",
    "chunk_size": "too much in one call",
    "truncation": "replies are cut off",
    "format": "no readable result",
}
_MOST_LABELS = 4


class Said(NamedTuple):
    """`rows` are labelled sentences. `brief` has a few words each for how far, why and the fix."""

    answer: Answer
    title: str
    rows: list[tuple[str, str]]
    command: str | None
    notes: list[str]
    brief: tuple[str, str, str]


class Summary(NamedTuple):
    """The most telling answer comes first. `unknown` names those of which nothing is known, and `next` what to run."""

    answers: list[Said]
    unknown: str | None
    next: NextStep | None


def summarise(answers: list[Answer], about: StudyFacts) -> Summary:
    ranks = {answer.model: max(_rank(one) for one in answers if one.model == answer.model) for answer in answers}
    ranked = sorted(answers, key=lambda answer: (ranks[answer.model], _rank(answer)), reverse=True)
    unknown = [one for one in ranked if about.seed is not None and not _is_known(one)]
    text: str | None
    if len(unknown) == len(ranked):
        shown, text = ranked, "No horizon, cause or fix can be named from these results."
    else:
        shown, text = [one for one in ranked if about.seed is None or _is_known(one)], _unknown(unknown)
    return Summary(list(map(_said, shown)), text, next_step(ranked, about))


def _unknown(answers: list[Answer]) -> str | None:
    tasks = defaultdict(list)
    for one in answers:
        tasks[one.model].append(one.task)
    places = "; or for ".join(f"{model} on {_listed(names, 'or')}" for model, names in tasks.items())
    return f"No horizon, cause or fix is known for {places}." if places else None


def _is_known(answer: Answer) -> bool:
    return bool(answer.horizon or answer.causes or answer.fix or answer.shortfall or answer.probes)


def _rank(answer: Answer) -> tuple[bool, bool, bool, bool, float]:
    confirmed, length = bool(answer.fix and answer.fix.confirmed), answer.horizon.length if answer.horizon else 0
    return confirmed, bool(answer.probes), _is_known(answer), bool(answer.causes and answer.fix), length


def _said(answer: Answer) -> Said:
    horizon, fix = answer.horizon, answer.fix
    rows = [("How far", _far(horizon))] if horizon else []
    if answer.accuracies and (not horizon or answer.accuracies[0].label):
        rows.append(("Accuracy", " ".join(filter(None, [_accuracies(answer.accuracies), answer.comparison]))))
    why = [f"{cause.finding} {'' if fix and fix.confirmed else cause.advice}".strip() for cause in answer.causes]
    if answer.probes and not why:
        why = ["Probing its steps one by one names no cause: they go wrong too seldom, or too few were probed."]
    rows += [("Why", text) for text in filter(None, [*why, answer.cleared])]
    rows += [("Fix", text) for text in filter(None, [_fix(fix) if fix else None, " ".join(answer.shortfall)])]
    recipe = fix and fix.recipe
    return Said(
        answer,
        f"{answer.model} on {answer.task}" + (f", {fix.length:,} elements" if fix else ""),
        rows,
        f"cotscope solve {shlex.quote(recipe)} inputs.jsonl --out answers.jsonl" if recipe else None,
        ([_basis(horizon)] if horizon else []) + answer.notes,
        _brief(answer),
    )


def _brief(answer: Answer) -> tuple[str, str, str]:
    far, why, way = "", "no fault" * answer.faultless, "none found" * bool(answer.shortfall)
    if horizon := answer.horizon:
        far = f"{'over' if horizon.over else 'about'} {_steps(horizon.length)}"
    elif answer.accuracies:
        far = f"{answer.accuracies[0].share.value:.0%} right"
    if answer.causes:
        why = _CAUSES[answer.causes[0].cause]
    if fix := answer.fix:
        way = (
            f"{'one call' if fix.chunk_size >= fix.length else f'chunks of {fix.chunk_size}'}: {fix.accuracy:.0%} right"
        )
    return far, why, way


def _accuracies(accuracies: list[Accuracy]) -> str:
    def one(accuracy: Accuracy) -> str:
        label, share, (shortest, longest) = accuracy
        who = "One chain of thought" if label is None else "It" if len(accuracies) == 1 else f'Under "{label}" it'
        lengths = f" of length {longest}" if shortest == longest else f" of lengths {shortest} to {longest}"
        return (
            f"{who} is right on {share.value:.0%} ({100 * share.low:.0f} to {100 * share.high:.0f}) of "
            f"{share.n:,} item{'s' * (share.n != 1)}{lengths * bool(longest)}."
        )

    rest = len(accuracies) - _MOST_LABELS
    return " ".join(map(one, accuracies[:_MOST_LABELS])) + f" The other labels ({rest}) do no better." * (rest > 0)


def _listed(names: list[str], word: str) -> str:
    return ", ".join(names[:-1]) + f" {word} " * (len(names) > 1) + names[-1]


def _steps(length: float) -> str:
    return f"{length:,.0f} step{'s' * (length != 1)}"


def _far(horizon: Horizon) -> str:
    if horizon.basis == "weights":
        least = f" (at least {horizon.low:,.0f})" if horizon.low else ""
        text = f"It keeps half of its chains faultless for about {_steps(horizon.length)} or more{least}."
    elif horizon.over:
        text = f"It keeps half of its chains faultless for over {_steps(horizon.length)}."
    elif horizon.length < 1:
        text = "Most of its chains go wrong at the very first step."
    else:
        steps = _steps(horizon.length)
        text = f"It keeps half of its chains faultless up to about {steps} ({horizon.low:,.0f} to {horizon.high:,.0f})."
    return text + (f" That is set by {_SET_BY[horizon.set_by]}." if horizon.set_by and not horizon.over else "")


def _basis(horizon: Horizon) -> str:
    template = f'step template "{horizon.template}"' if horizon.template else "no step template"
    return f"Measured on {horizon.chains:,} chains ({template}, {horizon.layout} input), {BASES[horizon.basis]}."


def _fix(fix: Fix) -> str:
    way = how(fix, fix.length)
    price = f", ${fix.cost:.2g} an item" if fix.cost else f", {fix.tokens:,.0f} tokens an item" if fix.tokens else ""
    items = f"{fix.items:,} {'fresh ' * fix.confirmed}items"
    text = (
        f"{way[0].upper()}{way[1:]}: {fix.accuracy:.0%} right ({100 * fix.low:.0f} to {100 * fix.high:.0f}) on "
        f"{items}{price}."
    )
    if not fix.meets_target:
        text += f" That beats a plain chain of thought, but is not shown to reach your target of {100 * fix.target:g}%."
    return text
