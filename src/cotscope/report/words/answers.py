"""The answers in plain words, as the page, diagnosis.md and the terminal all give them."""

import shlex
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from cotscope.analysis.answers import Answer
from cotscope.analysis.causes.controls import Cause
from cotscope.analysis.scores import CellScores
from cotscope.report.words.causes import advice_for, finding_of
from cotscope.report.words.conditions import condition_in_words, template_in_words
from cotscope.report.words.controls import unexplained_gain
from cotscope.report.words.failures import what_goes_wrong
from cotscope.report.words.figures import listed
from cotscope.report.words.fixes import (
    fix_sentence,
    length_in_words,
    lines_to_paste,
    misjudged_sorts,
    search_notes,
    shortfall,
    today_sentence,
)
from cotscope.report.words.horizons import cut_off_sentence, how_far, how_measured, how_often_right, labels_compared
from cotscope.report.words.next_steps import NextStep, next_step
from cotscope.report.words.probes import on_old_states, probe_notes
from cotscope.report.words.short import is_best_todays_way, short_rows
from cotscope.report.words.side_by_side import side_by_side
from cotscope.report.words.sources import cannot_tell, misled_by_lookalikes, where_from
from cotscope.scores import StudyFacts

LEGEND = "A chain is one attempt at a task, written out step by step. Ranges in brackets are 95% intervals."
_NO_CAUSE = "Probing its steps one by one names no cause: they go wrong too seldom, or too few were probed."
_NO_VIEWS = "Its steps were probed on the plain trace alone. A cause needs other views to set against that."


class WordedAnswer(NamedTuple):
    """One answer in words. `short` and `rows` are labelled sentences: the answer itself, and its evidence."""

    answer: Answer
    length: str | None
    """At which its fix, or else its best recipe, was measured."""
    short: list[tuple[str, str]]
    rows: list[tuple[str, str]]
    paste: tuple[str, str] | None
    """A sentence, and lines for the task's file."""
    command: str | None
    notes: list[str]
    next: NextStep | None = None

    @property
    def title(self) -> str:
        name = f"{self.answer.model} on {self.answer.task}"
        return f"{name}, {self.length}" if self.length else name


class Summary(NamedTuple):
    """A study's answers, those with most to say first. `unknown` names those of which nothing is known."""

    answers: list[WordedAnswer]
    others: list[WordedAnswer]
    """Those that the study did not ask for, and that name no cause or fix. They are shown only as evidence."""
    unknown: str | None
    next: NextStep | None
    table: list[list[str]]
    """For recorded replies of several models or tasks: a heading, and a row for each."""
    aliases: list[str]
    """Which slugs stand for one model."""


def summarise(answers: list[Answer], about: StudyFacts) -> Summary:
    ranks = {answer.model: max(_rank(one) for one in answers if one.model == answer.model) for answer in answers}
    ranked = sorted(answers, key=lambda answer: (ranks[answer.model], _rank(answer)), reverse=True)
    # Recorded replies always have an accuracy to show.
    shown = [one for one in ranked if about.is_log or _is_known(one)]
    unknown: dict[str, list[str]] = defaultdict(list)
    for one in ranked:
        if not (about.is_log or _is_known(one)):
            unknown[one.model].append(one.task)
    places = "; or for ".join(f"{model} on {listed(tasks, 'or')}" for model, tasks in unknown.items())
    text = f"No horizon, cause or fix is known for {places}." if places else None
    if not shown:
        shown, text = ranked, "No horizon, cause or fix can be named from these results."
    step = next_step(ranked, about)
    worded = [_worded(one)._replace(next=next_step([one], about)) for one in shown]
    for words in worded:
        words.notes.extend(_other_slugs(words.answer.model, about))
    aliases = list(dict.fromkeys(sentence for one in shown for sentence in _other_slugs(one.model, about)))
    outside_papers = [one for one in worded if _is_outside_papers(one.answer, about)]
    leading = [one for one in outside_papers if about.is_log or _has_something_to_say(one.answer)] or outside_papers
    others = [one for one in worded if not any(one is leader for leader in leading)]
    # Of these only the accuracy is known, which the evidence still gives.
    unshown = [one for one in ranked if not any(one is other for other in shown)]
    others += [_worded(one) for one in unshown if _is_outside_papers(one, about)]
    return Summary(leading, others, text, step, side_by_side(shown) if about.is_log else [], aliases)


def _is_outside_papers(answer: Answer, about: StudyFacts) -> bool:
    return not all(about.experiments[name].report for name in answer.experiments)


def _has_something_to_say(answer: Answer) -> bool:
    is_explained = answer.causes and answer.today
    return bool(answer.searches or is_explained or answer.fix or answer.is_set_by_our_limit or answer.unread)


def _other_slugs(slug: str, about: StudyFacts) -> list[str]:
    name = about.models[slug].name
    slugs = [other for other, model in about.models.items() if model.name == name]
    return [f"{listed(slugs)} all stand for {name}, each with its own settings."] if len(slugs) > 1 else []


def notes_on(answer: Answer) -> list[str]:
    """What else a reader should know of an answer."""
    notes = [*probe_notes(answer.probes, answer.view_tests), *search_notes(answer.searches)]
    if not (answer.horizon or answer.cut_off) and any(search.chains for search in answer.searches):
        notes.append("There is no horizon: the lengths that were run are too few, or all on one side of it.")
    if answer.cut_off:
        notes.append(cut_off_sentence(answer.cut_off))
    notes += cannot_tell(answer.sources)
    notes += [sentence for facts in answer.task_facts for sentence in facts.lacks]
    if answer.about_task.has_one_instance:
        notes.append(
            f"{answer.task} has one instance of each size, so repeats are samples of one item. The intervals cover how "
            "the model's replies to those instances vary, and say nothing of other instances."
        )
    if answer.truth_in_prose:
        notes.append(
            f"In {answer.truth_in_prose:,} of its replies no result could be read, though the last sentence ends on "
            "the right answer. Those count as failures, so the answer format costs that much."
        )
    return list(dict.fromkeys(notes))


def _is_known(answer: Answer) -> bool:
    why = answer.causes or answer.unexplained_gain or answer.probes or answer.baseline or answer.unread
    return bool(answer.horizon or answer.is_set_by_our_limit or why or answer.fix or any(shortfall(answer)))


def _rank(answer: Answer) -> tuple[bool, bool, bool, bool, float]:
    confirmed = bool(answer.fix and answer.fix.confirmed)
    length = answer.horizon.length if answer.horizon else 0
    return confirmed, bool(answer.probes), _is_known(answer), bool(answer.causes and answer.fix), length


def _worded(answer: Answer) -> WordedAnswer:
    horizon, fix, task, short = answer.horizon, answer.fix, answer.about_task, short_rows(answer)
    rows: list[tuple[str, str | None]] = [("Unread", _unread(answer.unread))] if answer.unread else []
    if answer.cut_off and answer.is_set_by_our_limit:
        rows.insert(0, ("Cut off", cut_off_sentence(answer.cut_off)))
        answer = replace(answer, accuracies=[], failures=None, today=None)
    rows += [("How far", how_far(horizon, task))] if horizon else []
    if answer.accuracies:
        sentences = [how_often_right(answer.accuracies), labels_compared(answer.label_gaps)]
        rows.append(("Accuracy", " ".join(filter(None, sentences))))
    elif answer.today:
        rows.append(("Today", today_sentence(answer.today, task, answer.has_own_baseline)))
    if answer.failures and not answer.faultless:
        baseline = condition_in_words(answer.baseline.condition) if answer.baseline else None
        rows.append(("Failures", what_goes_wrong(answer.failures, task, baseline)))
    rows.append(("Source", where_from(answer.sources, task.words)))
    rows.append(("Source", misled_by_lookalikes(answer.probes)))
    for cause in answer.causes:
        # A confirmed fix is better than any advice.
        advice = None if fix and fix.confirmed else advice_for(cause, answer.unhelpful_chunks)
        rows.append(("Why", " ".join(filter(None, [finding_of(cause), _where_measured(cause, answer), advice]))))
    rows.append(("Why", misjudged_sorts(answer)))
    if answer.unexplained_gain:
        rows.append(("Why", unexplained_gain(answer.unexplained_gain)))
    if answer.probes and not (answer.causes or answer.unexplained_gain):
        has_views = any(len(probes.views) > 1 for probes in answer.probes)
        rows.append(("Why", _NO_CAUSE if has_views else _NO_VIEWS))
    rows.append(("Why", on_old_states(answer)))
    rows.append(("Fix", fix_sentence(fix, task) if fix else None))
    rows.append(("Fix", " ".join(shortfall(answer))))
    shipped, command = answer.fix_or_best, None
    length = length_in_words(shipped, task) if shipped else None
    if shipped and shipped.recipe and not is_best_todays_way(answer):
        function = ", function=…" if ":" in (shipped.condition or "") else ""
        command = task.words.command.format(
            path=shipped.recipe, quoted_path=shlex.quote(shipped.recipe), function=function
        )
        command += f" --task {shlex.quote(task.code_file)}" if task.code_file else ""
    notes = [how_measured(horizon, task, _searched_chains(answer))] if horizon else []
    notes += notes_on(answer)
    said = [(label, text) for label, text in rows if text]
    notes = [text for text in notes if text not in dict(said).values()]
    return WordedAnswer(answer, length, short, said, lines_to_paste(answer), command, notes)


def _searched_chains(answer: Answer) -> int:
    """How many of the chains that the horizon is fitted to were run by a search."""
    searched = {id(chain) for search in answer.searches for chain in search.chains or ()}
    return sum(id(chain) in searched for chain in answer.chains.chains) if answer.chains else 0


def _unread(cells: list[CellScores]) -> str:
    unread, replies = sum(cell.facts.unread for cell in cells), sum(cell.replies for cell in cells)
    shown = next(cell.facts.first_unread for cell in cells if cell.facts.unread)
    text = f"No answer could be read in {unread:,} of its {replies:,} replies. One ends: {shown!r}."
    if all(cell.facts.has_our_prompt for cell in cells):
        return text
    where = "--answer REGEX" if cells[0].facts.is_recorded else "`answer` in the task's file"
    return f"{text} The fault may be our reader's, so no cause is named. Say where the answer stands with {where}."


def _where_measured(cause: Cause, answer: Answer) -> str | None:
    """The lengths of a cause, unless the title names them, and its template if the answer has several."""
    places = []
    # A log may give no lengths.
    if cause.length not in ("0", answer.fix and str(answer.fix.length)):
        places.append(f"at length {cause.length.replace('-', ' to ')}")
    is_among_several = cause.template and len({probes.template for probes in answer.probes}) > 1
    if cause.method == "each":
        return None
    if is_among_several or (answer.chains and answer.chains.template != cause.template):
        places.append(f"with {template_in_words(cause.template)}")
    elif answer.chains and answer.chains.layout != cause.layout:
        places.append(f"on a {cause.layout} list")
    return f"That was measured {', '.join(places)}." if places else None
