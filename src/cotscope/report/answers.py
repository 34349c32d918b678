"""The answers in plain words, as the page, diagnosis.md and the terminal all give them; and as files."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import FOLDER, Fix, how, recipe_of
from cotscope.analysis.horizons import BASES, Horizon
from cotscope.analysis.scores import Scores
from cotscope.files import write_text
from cotscope.report import formats

_SET_BY = {
    "truncated": "replies that are cut off at the token limit",
    "too_long": "prompts that overflow the context",
    "unparsed": "replies with no readable result",
    "refused": "refusals",
}


class Said(NamedTuple):
    """A part is None where nothing is known of it. `next` then says what to run."""

    title: str
    far: str | None
    why: list[str]
    fix: str | None
    command: str | None
    notes: list[str]
    next: str | None

    @property
    def rows(self) -> list[tuple[str, str]]:
        rows = [("How far", self.far), *(("Why", why) for why in self.why), ("Fix", self.fix)]
        return [(label, text) for label, text in rows if text]


def said(answer: Answer, recorded: bool = False) -> Said:
    horizon, fix = answer.horizon, answer.fix
    why = [f"{cause.finding} {'' if fix and fix.confirmed else cause.advice}".strip() for cause in answer.causes]
    command = (
        f"cotscope solve {shlex.quote(fix.recipe)} inputs.jsonl --out answers.jsonl" if fix and fix.recipe else None
    )
    notes = [_basis(horizon)] if horizon else []
    lacking = {
        "search: [horizon]": not horizon,
        "probe: true": answer.probeable and not (why or answer.faultless or answer.probed),
        "search: [fix]": not (fix and fix.confirmed) and not answer.searched,
    }
    keys = [key for key, lacks in lacking.items() if lacks]
    keys = ["search: [horizon, fix]", *keys[1:-1]] if {"search: [horizon]", "search: [fix]"} <= set(keys) else keys
    way_on = f"To learn more, add {' and '.join(keys)} to an experiment." if keys else None
    if recorded:
        way_on = "To find the cause and a fix, run `cotscope diagnose` on a live endpoint."
    if answer.probed and not why:
        why = ["The probes name no cause: no view of the history is shown to change its errors, or they are too few."]
    title = f"{answer.model} on {answer.task}" + (f", {fix.length:,} elements" if fix else "")
    return Said(
        title,
        _far(horizon) if horizon else None,
        why,
        _fix(fix) if fix else None,
        command,
        notes + answer.notes,
        way_on,
    )


def _far(horizon: Horizon) -> str:
    if horizon.over:
        text = f"It keeps half of its chains faultless for over {horizon.length:,.0f} steps."
    elif horizon.length < 1:
        text = "Most of its chains go wrong at the very first step."
    else:
        steps = f"{horizon.length:,.0f} step{'s' * (horizon.length != 1)}"
        text = f"It keeps half of its chains faultless up to about {steps} ({horizon.low:,.0f} to {horizon.high:,.0f})."
    return text + (f" That is set by {_SET_BY[horizon.set_by]}." if horizon.set_by and not horizon.over else "")


def _basis(horizon: Horizon) -> str:
    template = f'the step template "{horizon.template}"' if horizon.template else "no step template"
    return (
        f"The horizon is that of {horizon.chains:,} chains with {template} and a {horizon.layout} input. "
        f"{BASES[horizon.basis]}"
    )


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


def as_text(answers: list[Said], width: int = 110) -> str:
    """For a terminal."""
    lines = []
    for one in answers:
        lines.append(one.title)
        rows = [*one.rows, ("", one.command), ("Notes", " ".join(one.notes)), ("Next", one.next)]
        for index, (label, text) in enumerate(rows):
            label = "" if index and rows[index - 1][0] == label else label
            if text and text is one.command:
                lines.append(f"{'':12}{text}")
            elif text:
                lines += wrap(
                    text, width, initial_indent=f"  {label:10}", subsequent_indent=" " * 12, break_on_hyphens=False
                )
        lines.append("")
    return "\n".join(lines)


def write_answers(scores: Scores, answers: list[Answer], reports: Path) -> None:
    formats.write_json(reports / "answers.json", list(map(_record, answers)))
    for answer in answers:
        if answer.fix and answer.fix.recipe and (recipe := recipe_of(scores, answer.model, answer.task, answer.fix)):
            # Not rounded, since a setting must stay as it was measured.
            recipe["measured"] = formats.rounded(recipe["measured"])
            path = reports / Path(FOLDER).name / Path(answer.fix.recipe).name
            write_text(path, json.dumps(recipe, indent=2, ensure_ascii=False) + "\n")


def _record(answer: Answer) -> dict[str, Any]:
    return {
        "model": answer.model,
        "task": answer.task,
        "horizon": answer.horizon and asdict(answer.horizon),
        "causes": list(map(asdict, answer.causes)),
        "fix": answer.fix and asdict(answer.fix),
        "notes": answer.notes,
    }
