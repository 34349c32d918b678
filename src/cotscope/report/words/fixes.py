"""A fix in words, or why a search gave none."""

from collections.abc import Iterator
from copy import deepcopy
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString, walk_tree

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import fix_searches
from cotscope.analysis.ways import Way
from cotscope.parsing.values import to_json
from cotscope.protocols import condition_of
from cotscope.report.words.conditions import condition_in_words, template_in_words
from cotscope.report.words.figures import counted, listed, right
from cotscope.scores import SearchFacts, TaskFacts

_QUOTED = 80
_STEERED = {
    "numbered": "The probes show that numbers help it to read, so new templates were tried with numbers only.",
    "flat": "The probes show that numbers harm its reading, so they were not tried.",
}


def fix_sentence(fix: Way, task: TaskFacts) -> str:
    way = how_to(fix, task)
    text = f"{way[0].upper()}{way[1:]}: {right(fix.share)} on {_items(fix, task)}{price_in_words(fix, task)}."
    text += _beside_one_a_call(fix)
    if not fix.meets_target:
        text += f" It is not shown to reach the target of {100 * fix.target:g}%, set in `{fix.experiment}`."
    return text


def length_in_words(fix: Way, task: TaskFacts) -> str | None:
    """The length that it was measured at, unless its rows are single elements."""
    if not task.has_a_horizon:
        return None
    length = counted(fix.length, task.length_unit)
    return f"up to {length}" if fix.mean_length else length


def lengths_of(way: Way) -> str:
    """With no unit, since a task's file may give its rows' lengths in one of its own."""
    return f"lengths up to {way.length:,}" if way.mean_length else f"length {way.length:,}"


def today_sentence(today: Way, task: TaskFacts, is_named: bool = False) -> str:
    """`is_named` where the user has named a baseline other than one plain call."""
    way = f"Your baseline, {condition_in_words(today.condition or '')}," if is_named else task.words.plain_attempt
    items = counted(today.items, "item")
    if today.length and task.has_a_horizon:
        items += f" of {lengths_of(today)}"
    return f"{way} is {right(today.share)} on {items}{price_in_words(today, task)}."


def misjudged_sorts(answer: Answer) -> str | None:
    """It quotes the user's rows, so it stays out of answers.json."""
    if all(cause.cause != "misjudges" for cause in answer.causes):
        return None
    sorts = next(facts.misjudged.sorts for _, facts in fix_searches(answer.searches) if facts.misjudged)
    return " ".join(
        f"{sort.wrong:,} of {sort.elements:,} like {sort.example.element[:_QUOTED]!r}, where it gave "
        f"{(sort.example.result_json or 'no result')[:_QUOTED]} for {sort.example.truth_json[:_QUOTED]}."
        for sort in sorts
    )


def _beside_one_a_call(fix: Way) -> str:
    if not fix.gap:
        return ""
    gap, low, high = (100 * one for one in fix.gap)
    return f" Against one row a call, that is {gap:+.1f} points ({low:+.1f} to {high:+.1f})."


def price_in_words(way: Way, task: TaskFacts, lead: str = ",") -> str:
    if not (way.cost or way.tokens):
        return ""
    amount = f"${way.cost:.2g}" if way.cost else f"{way.tokens:,.0f} tokens"
    reasoning = f", with {way.reasoning_tokens:,.0f} tokens of reasoning" if way.reasoning_tokens >= 1 else ""
    return f"{lead} {amount} {task.words.per_item}{reasoning}"


def shortfall(answer: Answer) -> Iterator[str]:
    """Why the search on the longest input confirmed no recipe, if it confirmed none."""
    for search, facts in fix_searches(answer.searches)[:1]:
        if any(tried.verdict == "confirmed" for tried in facts.tried):
            return
        target = f"{100 * facts.target:.3g}%"
        if facts.items_needed:
            # The best recipe's sentence gives the rows that it needs, where it knows them.
            fewest = "" if answer.best and answer.best.rows_needed else f": that takes {facts.items_needed:,} or more"
            yield f"There are too few rows to confirm a target of {target}{fewest}."
        elif facts.exhausted:
            yield f"The search's budget ran out before a recipe was shown to reach {target}."
            yield from going_on([search])
        elif facts.margin:
            yield f"No call of several rows is shown to stay within {100 * facts.margin:g} points of one row a call."
        else:
            yield f"Nothing that was tried reaches your target of {target} at length {facts.length}."
        if answer.best:
            yield _best_sentence(answer.best, answer.about_task, "rows" if search.on_rows else "items")
        if facts.systematic:
            yield "More votes are unlikely to help much, since many of its errors come back in sample after sample."
        if facts.single_steps is not None and facts.single_steps < 0.3:
            yield (
                "Even one element a call fails. The answer may not be a state that the next chunk can go on from: an "
                "average, say, needs its sum and its count. Give the task a `carry`."
            )


def going_on(searches: list[SearchFacts]) -> Iterator[str]:
    """What these searches for a fix would still take, at the price that their calls have had so far."""
    left = [(search, facts.further_calls) for search, facts in fix_searches(searches) if facts.further_calls]
    dollars = [calls * search.cost / search.calls for search, calls in left if search.cost and search.calls]
    price = f", or ${sum(dollars):,.2f}" if len(dollars) == len(left) else ""
    if left:
        yield f"Going on would take roughly {sum(calls for _, calls in left):,} more calls{price}."


def search_notes(searches: list[SearchFacts]) -> Iterator[str]:
    for search, facts in fix_searches(searches)[:1]:
        if facts.steered:
            yield _STEERED[facts.steered]
        if facts.largest_chunk and facts.largest_chunk < facts.length:
            yield f"The search tried no chunk larger than {facts.largest_chunk:,}, which max_chunk sets."
        if facts.proposed == 0:
            yield "The proposer was asked, but nothing that it wrote could be used. A stronger one may do better."
        if search.skipped:
            yield f"The search left out {search.skipped:,} items, whose requests keep failing."
    if turned := sum(search.turned for search in searches):
        yield (
            f"This release reads a reply of {counted(turned, 'item')} otherwise than the one that ran the search, and "
            "what follows it was never bought. They count as failed. `cotscope run --force --afresh` searches anew."
        )
    if any(search.exhausted and not search.fix for search in searches):
        yield "The search's budget ran out before it had settled the horizon."


def lines_to_paste(answer: Answer) -> tuple[str, str] | None:
    """A sentence, and lines for the task's file: what a search found, or else an `each` that the user could try."""
    fix, to_add = answer.fix_or_best, answer.about_task.each_to_add
    if fix and fix.proposed_each:
        return "To keep this `each`, put it into the task's file:", _as_yaml("each", fix.proposed_each)
    if to_add and not answer.fix and any(not facts.items_needed for _, facts in fix_searches(answer.searches)):
        return "If each element can be judged alone, let code keep the state. Add this to the task's file:", to_add
    if fix and fix.carry:
        lines = _as_yaml("carry", fix.proposed_carry) if fix.proposed_carry else "carry: notes"
        return "To keep this carry, put it into the task's file:", lines
    return None


def _as_yaml(name: str, value: dict[str, Any]) -> str:
    keys, text = {name: deepcopy(value)}, StringIO()
    walk_tree(keys[name], {"\n": LiteralScalarString})
    YAML().dump(keys, text)
    return text.getvalue().rstrip("\n")


def _best_sentence(best: Way, task: TaskFacts, unit: str) -> str:
    short = (
        f", {100 * (best.target - best.accuracy):.0f} points short"
        if best.accuracy < best.target and not best.gap
        else ""
    )
    text = f"The best so far is to {how_to(best, task)}: {right(best.share)} on {_items(best, task)}{short}"
    text += f"{price_in_words(best, task)}.{_beside_one_a_call(best)}"
    if best.rows_needed:
        needed = f"about {best.rows_needed:,} {unit}"
        return f"{text} It is not confirmed; if it stays that accurate, {needed} would confirm it."
    return f"{text} It is not confirmed."


def _handed_on(fix: Way) -> str | None:
    if fix.memory == "notes":
        return "let the model hand on notes of its own"
    if not fix.proposed_carry:
        return "hand on the task's carry" if fix.memory == "carry" else None
    start = fix.proposed_carry["start"]
    if isinstance(start, dict) and start:
        return f"hand on a record of {listed(list(start))} (the proposer's design)"
    return f"hand on a state that starts as {to_json(start)[:60]} (the proposer's design)"


def how_to(way: Way, task: TaskFacts) -> str:
    """What to do, as the end of a sentence."""
    policy = condition_of(way.condition or "")
    if policy.protocol.policy:
        return f"use {policy}, which sends {policy.protocol.words.replace(' K', f' {policy.turns}')}"
    parts = _by_element(way, task) if way.each else _in_chunks(way, task)
    if way.votes > 1:
        parts.append(f"ask again until one result leads by {way.votes}")
    if way.each and task.words.after_each:
        parts.append(task.words.after_each)
    return listed(parts)


def _in_chunks(way: Way, task: TaskFacts) -> list[str]:
    parts = ["number the elements"] if way.layout == "numbered" else []
    if way.template == "correct":
        parts.append("tell it what to write at each step")
    elif way.template:
        parts.append(f"use {template_in_words(way.template)}")
    parts.append(_a_call(way, task.words.in_chunks, task) if way.memory else "send the whole input in one call")
    return [*parts, *filter(None, [_handed_on(way)])]


def _by_element(way: Way, task: TaskFacts) -> list[str]:
    parts = [_a_call(way, task.words.by_element, task)]
    if way.examples:
        parts.append(f"show {counted(way.examples, 'example')}")
    if way.echo:
        parts.append("have it repeat each element")
    return parts


def _a_call(way: Way, words: str, task: TaskFacts) -> str:
    return words.format(size=way.chunk_size, chunk=counted(way.chunk_size, task.words.chunk_unit or task.length_unit))


def _items(recipe: Way, task: TaskFacts) -> str:
    items = counted(recipe.items, "fresh item" if recipe.confirmed else "item")
    return f"{items} of {counted(recipe.mean_length, task.length_unit)} on average" if recipe.mean_length else items
