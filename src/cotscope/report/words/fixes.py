"""A fix in words, or why a search gave none."""

from collections.abc import Iterator
from copy import deepcopy
from io import StringIO

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString, walk_tree

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import Fix, fix_searches
from cotscope.analysis.scores import CellScores
from cotscope.parsing.values import to_json
from cotscope.protocols import condition_of
from cotscope.report.words.conditions import condition_in_words, template_in_words
from cotscope.report.words.figures import counted, listed
from cotscope.scores import SearchFacts, TaskFacts

_STEERED = {
    "numbered": "The probes show that numbers help it to read, so new templates were tried with numbers only.",
    "flat": "The probes show that numbers harm its reading, so they were not tried.",
}


def fix_sentence(fix: Fix, task: TaskFacts) -> str:
    way = _how(fix, task)
    text = f"{way[0].upper()}{way[1:]}: {_accuracy(fix)} on {_items(fix, task)}{_price(fix.cost, fix.tokens, task)}."
    if not fix.meets_target:
        text += f" That beats one plain call, but is not shown to reach your target of {100 * fix.target:g}%."
    return text


def length_in_words(fix: Fix, task: TaskFacts) -> str:
    """The length that it was measured at."""
    length = counted(fix.length, task.length_unit)
    return f"up to {length}" if fix.mean_length else length


def baseline_sentence(baseline: CellScores, task: TaskFacts) -> str:
    right, price = baseline.accuracy, _price(baseline.facts.cost, baseline.tokens, task)
    return (
        f"Your baseline, {condition_in_words(baseline.condition)}, is {right.value:.0%} right "
        f"({100 * right.low:.0f} to {100 * right.high:.0f}) on {counted(baseline.n, 'item')}{price}."
    )


def _price(dollars: float | None, tokens: float | None, task: TaskFacts) -> str:
    each = task.words.per_item
    if dollars:
        return f", ${dollars:.2g} {each}"
    return f", {tokens:,.0f} tokens {each}" if tokens else ""


def shortfall(answer: Answer) -> Iterator[str]:
    """Why the search on the longest input confirmed no recipe, if it confirmed none."""
    for search, facts in fix_searches(answer.searches)[:1]:
        if any(tried.verdict == "confirmed" for tried in facts.tried):
            return
        target = f"{100 * facts.target:g}%"
        if facts.items_needed:
            yield f"There are too few rows to confirm a target of {target}: that takes {facts.items_needed:,} or more."
        elif facts.exhausted:
            calls = facts.further_calls or 0
            price = f", or ${calls * search.cost / search.calls:,.2f}" if search.cost and search.calls else ""
            yield (
                f"The search's budget ran out before a recipe reached {target}. Going on would take roughly "
                f"{calls:,} more calls{price}."
            )
        else:
            yield f"Nothing that was tried reaches your target of {target} at length {facts.length}."
        if answer.best:
            yield _best_sentence(answer.best, answer.about_task, "rows" if search.on_rows else "items")
        if facts.systematic:
            yield f"Votes cannot mend it: about {facts.systematic:.0%} of its errors come back in sample after sample."
        if facts.single_steps is not None and facts.single_steps < 0.3:
            yield (
                "Even one element a call fails. The answer may not be a state that the next chunk can go on from: an "
                "average, say, needs its sum and its count. Give the task a `carry`."
            )


def search_notes(searches: list[SearchFacts]) -> Iterator[str]:
    for search, facts in fix_searches(searches)[:1]:
        if facts.steered:
            yield _STEERED[facts.steered]
        if facts.largest_chunk and facts.largest_chunk < facts.length:
            yield f"The search tried no chunk larger than {facts.largest_chunk:,}, which max_chunk sets."
        if search.skipped:
            yield f"The search left out {search.skipped:,} items, whose requests keep failing."
    if turned := sum(search.turned for search in searches):
        yield (
            f"This release reads a reply of {counted(turned, 'item')} otherwise than the one that ran the search, and "
            "what follows it was never bought. They count as failed. `cotscope run --force --afresh` searches anew."
        )
    if any(search.exhausted and not search.fix for search in searches):
        yield "The search's budget ran out before it had settled the horizon."


def carry_to_paste(fix: Fix) -> str | None:
    """The lines that give a task file the carry which a search found."""
    if not fix.carry:
        return "carry: notes" if fix.carry_name else None
    keys, text = {"carry": deepcopy(fix.carry)}, StringIO()
    walk_tree(keys["carry"], {"\n": LiteralScalarString})
    YAML().dump(keys, text)
    return text.getvalue().rstrip("\n")


def _best_sentence(best: Fix, task: TaskFacts, unit: str) -> str:
    short = f", {100 * (best.target - best.accuracy):.0f} points short" if best.accuracy < best.target else ""
    text = f"The best so far is to {_how(best, task)}: {_accuracy(best)} on {_items(best, task)}{short}"
    text += f"{_price(best.cost, best.tokens, task)}."
    if best.rows_needed:
        needed = f"about {best.rows_needed:,} {unit}"
        return f"{text} It is not confirmed; if it stays that accurate, {needed} would confirm it."
    return f"{text} It is not confirmed."


def _handed_on(fix: Fix) -> str | None:
    if fix.memory == "notes":
        return "let the model hand on notes of its own"
    if not fix.carry:
        return "hand on the task's carry" if fix.memory == "carry" else None
    start = fix.carry["start"]
    if isinstance(start, dict) and start:
        return f"hand on a record of {listed(list(start))} (the proposer's design)"
    return f"hand on a state that starts as {to_json(start)[:60]} (the proposer's design)"


def _how(recipe: Fix, task: TaskFacts) -> str:
    """What to do, as the end of a sentence."""
    policy = condition_of(recipe.condition or "")
    if policy.protocol.policy:
        return f"use {policy}, which sends {policy.protocol.words.replace(' K', f' {policy.turns}')}"
    numbered = recipe.layout == "numbered"
    parts = ["number the elements"] if numbered else []
    if recipe.template:
        parts.append(f"use {template_in_words(recipe.template)}")
    if not recipe.memory:
        parts.append("send the whole input in one call")
    elif task.words.in_checked_chunks:
        parts.append(task.words.in_checked_chunks.format(moves=counted(recipe.chunk_size, task.step_unit)))
    else:
        parts.append(f"send {recipe.chunk_size if numbered else counted(recipe.chunk_size, 'element')} a call")
    if handed_on := _handed_on(recipe):
        parts.append(handed_on)
    if recipe.votes > 1:
        parts.append(f"sample until one result leads by {recipe.votes}")
    return listed(parts)


def _items(recipe: Fix, task: TaskFacts) -> str:
    items = f"{recipe.items:,} fresh items" if recipe.confirmed else f"{recipe.items:,} items"
    return f"{items} of {counted(recipe.mean_length, task.length_unit)} on average" if recipe.mean_length else items


def _accuracy(recipe: Fix) -> str:
    return f"{recipe.accuracy:.0%} right ({100 * recipe.low:.0f} to {100 * recipe.high:.0f})"
