"""`cotscope plan`."""

import json
import sys
from math import isinf
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from cotscope.errors import note, printable
from cotscope.study import load_study
from cotscope.sweep.plan.estimates import Estimate, Range, plan, resumed_chains, unreachable_targets

_RANGES = ("calls", "prompt_tokens", "completion_tokens", "cost")
_LEGEND = """\
Likely figures assume that every chain runs to its end. They rest on stored replies, or else on the size of a worked
trace; a reasoning model writes far more. A range runs from every chain ending at once to every reply at max_tokens."""


def print_plan(as_json: bool) -> None:
    study = load_study()
    estimates = plan(study)
    for warning in () if as_json else unreachable_targets(study):
        note(f"warning: {warning}")
    rows = [{name: getattr(one, name) for name in ("model", "experiment", "stored", *_RANGES)} for one in estimates]
    total: dict[str, Any] = {"stored": sum(one.stored for one in estimates)}
    for name in _RANGES:
        total[name] = None if any(row[name] is None for row in rows) else Range.total(row[name] for row in rows)
    if as_json:
        plans = [
            _plain(row) | {"sample_prompt": one.sample_prompt, "passes": one.passes}
            for row, one in zip(rows, estimates, strict=True)
        ]
        print(json.dumps({"plans": plans, "total": _plain(total)}, indent=2))
        return
    table = Table(
        "model", "experiment", "stored", "calls to ask", "prompt tokens", "reply tokens", "cost", box=box.SIMPLE
    )
    for row in [*rows, *([{"model": "total", "experiment": ""} | total] if len(rows) > 1 else [])]:
        table.add_row(
            row["model"], row["experiment"], f"{row['stored']:,}", *(_shown(name, row[name]) for name in _RANGES)
        )
    for column in table.columns:
        column.overflow = "fold"
    Console(width=None if sys.stdout.isatty() else 160).print(table)
    _print_notes(estimates)


def _print_notes(estimates: list[Estimate]) -> None:
    for one in estimates:
        if one.passes:
            print(f"{one.model}, {one.experiment}: {one.passes:,} passes through the weights are still to be measured.")
    open_ones = [one for one in estimates if one.sample_prompt]
    if not open_ones:
        print("Every reply is stored: 0 calls to ask.")
        return
    resumed = resumed_chains(estimates)
    if resumed:
        print(resumed)
    print(_LEGEND)
    if any(one.searches for one in estimates):
        print("A search's likely size is a rule of thumb, which may be off severalfold. Its `budget` caps it.")
    for model in dict.fromkeys(one.model for one in open_ones if one.price is None):
        print(f"No list price is known for {model}. Set price: {{input: …, output: …}}, in dollars per million tokens.")
    print(f"\nA sample prompt ({open_ones[0].model}, {open_ones[0].experiment}):")
    for message in open_ones[0].sample_prompt or ():
        print(printable(f"\n[{message['role']}]\n{message['content']}"))


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    """An unbounded end is null."""
    ranges = {
        name: {
            end: None if isinf(at) else round(at, 6 if name == "cost" else None) for end, at in value._asdict().items()
        }
        for name, value in row.items()
        if isinstance(value, Range)
    }
    return row | ranges


def _shown(name: str, value: Range | None) -> str:
    if value is None:
        return "unknown"
    low, likely, high = ("no limit" if isinf(at) else f"${at:,.2f}" if name == "cost" else f"{at:,.0f}" for at in value)
    return (
        likely
        if low == high
        else f"{low} to {high}"
        if name == "calls" and likely == high
        else f"about {likely}\n{low} to {high}"
    )
