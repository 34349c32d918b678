"""An answer as a colleague would give it across the desk: today, why, and the fix, in under 100 words."""

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import fix_searches
from cotscope.analysis.ways import Way
from cotscope.report.words.causes import MENDED_BY_CHUNKS, WORDS
from cotscope.report.words.conditions import condition_in_words
from cotscope.report.words.failures import KINDS
from cotscope.report.words.figures import counted, right
from cotscope.report.words.fixes import how_to, lengths_of, price_in_words

# A share of fewer items than this is given with their number.
_FEW_ITEMS = 30
# With fewer failures than this, no control could be shown to do better.
_FEW_FAILURES = 6


def short_rows(answer: Answer) -> list[tuple[str, str]]:
    """Labelled sentences. A label that is repeated goes on from the row before."""
    if answer.cut_off and answer.is_set_by_our_limit:
        cut_off = f"The token limit ended {answer.cut_off.count:,} of {counted(answer.cut_off.chains, 'chain')} early."
        advice = "That says nothing of the model. Raise the limit, and the cap if it is tight."
        return [("Cut off", f"{cut_off} {advice}"), *(_fix(answer) if answer.fix_or_best else [])]
    rows = [("Today", _today(answer)), ("Why", _why(answer)), *_fix(answer)]
    if answer.unread and not answer.causes:
        # Its accuracy may be our reader's fault, and must not pass for the model's.
        rows[:2] = [("Unread", "No answer could be read in most of its replies. --details shows one, and what to do.")]
    return [(label, text) for label, text in rows if text]


def _today(answer: Answer) -> str:
    today, task, sentences = answer.today, answer.about_task, []
    if today and not answer.accuracies:
        own = f" under {condition_in_words(today.condition or '')}" if answer.has_own_baseline else ""
        # Where there is a fix, the title names its length.
        needs_length = answer.is_today_at_another_length or not answer.fix_or_best
        length = f" at {lengths_of(today)}" if today.length and needs_length else ""
        few = f" on {counted(today.items, 'item')}" if today.items < _FEW_ITEMS else ""
        sentences.append(f"{today.accuracy:.0%} right{few}{length}{own}{price_in_words(today, task, ', at')}.")
    elif answer.accuracies:
        best, worst = answer.accuracies[0], answer.accuracies[-1]
        text = f"{best.share.value:.0%} right on {counted(best.share.n, 'item')}"
        if best is not worst:
            text += f' under its best label, "{best.label}", and {worst.share.value:.0%} under "{worst.label}"'
        sentences.append(f"{text}.")
    # A horizon is of plain calls, and would seem to contradict the accuracy of any other baseline.
    if not answer.has_own_baseline:
        sentences.append(_how_far(answer))
    return " ".join(filter(None, sentences))


def _how_far(answer: Answer) -> str:
    horizon, task = answer.horizon, answer.about_task
    # From the weights comes only a lower bound, which would need more words.
    if not horizon or horizon.basis == "weights":
        return ""
    steps, attempts = counted(max(1, horizon.length), task.step_unit), task.words.attempts
    if horizon.over:
        holds = "still end right" if horizon.basis == "answers" else "are still faultless"
        return f"Half or more of its {attempts} {holds} at {steps}."
    if answer.today and answer.today.accuracy > 0.5:
        return f"At a length of about {steps}, half of its {attempts} go wrong."
    return f"Half of its {attempts} go wrong within about {steps}."


def _why(answer: Answer) -> str:
    if answer.causes:
        first, *others = dict.fromkeys(cause.cause for cause in answer.causes)
        if first == "ignores_state" and not answer.has_own_baseline:
            # Today's figures are of one call, which this cause says nothing of.
            return f"Not known for one call. {WORDS[first].in_short[0]}"
        return WORDS[first].in_short[0] + (f" A second cause: {WORDS[others[0]].brief}." if others else "")
    if answer.faultless or (answer.today and answer.today.accuracy == 1 and not answer.failures):
        return "Nothing is shown to be wrong."
    if answer.unexplained_gain:
        return f"{answer.about_task.words.chunks_help}, but we cannot tell why it fails."
    kind, share = next(iter(answer.failures.shares.items())) if answer.failures else ("wrong_answer", None)
    if kind == "wrong_answer" or not share:
        return _cannot_tell(answer)
    is_stale = any(one.shown and one.source == "stale_state" for one in answer.sources)
    stale = " Its wrong values often fit an older one." if is_stale else ""
    first = "first " if kind in ("misread", "wrong_update") else ""
    return f"Of its failures, {share.value:.0%} {first}{KINDS[kind][0]}.{stale} We cannot yet tell why."


def _cannot_tell(answer: Answer) -> str:
    today = answer.today
    failed = round((1 - today.accuracy) * today.items) if today else 0
    if 0 < failed < _FEW_FAILURES:
        return f"It failed on only {counted(failed, 'item')}, which is too few to tell why."
    if any(search.exhausted for search in answer.searches):
        return "The budget ran out before we could tell."
    hint = " The details say what the task's file lacks for that." if answer.about_task.lacks else ""
    return f"We cannot tell yet.{hint}"


def _fix(answer: Answer) -> list[tuple[str, str]]:
    way, searched = answer.fix_or_best, [facts for _, facts in fix_searches(answer.searches)]
    if way and is_best_todays_way(answer):
        ran_out = " before the budget ran out" if any(facts.exhausted for facts in searched) else ""
        rows = [("Fix", f"Nothing that was tried{ran_out} did better than today's prompt.")]
        if way.accuracy >= way.target:
            rows.append(("Fix", f"It may meet the target of {100 * way.target:.3g}%, but that is not confirmed."))
        return rows
    if way:
        return [("Fix", _what_to_do(way, answer)), ("Fix", _measured(way, answer)), ("Fix", _verdict(way, answer))]
    if searched:
        if searched[0].items_needed:
            return [("Fix", f"Confirming your target takes {searched[0].items_needed:,} rows or more.")]
        return [("Fix", "The budget ran out before one was found." if searched[0].exhausted else "None was found.")]
    if not answer.causes:
        return []
    if answer.unhelpful_chunks and answer.causes[0].cause in MENDED_BY_CHUNKS:
        return [("Fix", "None is confirmed yet. Sending the input in parts is not shown to help.")]
    return [("Fix", f"None is confirmed yet. {WORDS[answer.causes[0].cause].in_short[1]}")]


def is_best_todays_way(answer: Answer) -> bool:
    """Whether the best recipe of a search that confirmed none is what the user runs already."""
    best, today = answer.best, answer.today
    if not (best and today and best.is_one_call):
        return False
    is_plain = not (today.template or answer.has_own_baseline) and not best.template and best.layout == "flat"
    return is_plain or (best.accuracy, best.items, best.tokens) == (today.accuracy, today.items, today.tokens)


def _what_to_do(way: Way, answer: Answer) -> str:
    how, today = how_to(way, answer.about_task), answer.today
    if not answer.fix:
        return f"None is confirmed. The best so far: {how}."
    if not way.meets_target:
        return f"The best that was tried: {how}."
    # Many rows in a call mend no error, so this fix does not answer the Why above it.
    if way.gap and today and (way.tokens or 0) < (today.tokens or 0):
        return f"To spend less, {how}."
    return f"{how[0].upper()}{how[1:]}."


def _measured(way: Way, answer: Answer) -> str:
    unit = "attempt" if answer.about_task.has_one_instance else answer.about_task.words.item
    items = counted(way.items, f"fresh {unit}" if way.confirmed else unit)
    return f"{right(way.share)} on {items}{price_in_words(way, answer.about_task, ', at')}."


def _verdict(way: Way, answer: Answer) -> str:
    share, by_guessing = f"{100 * way.target:.3g}%", answer.about_task.guess
    target = f"the target of {share}"
    if not way.meets_target and way.low < by_guessing < way.high:
        return f"That may be luck: guessing gets {by_guessing:.0%}."
    if not way.meets_target and any(facts.exhausted for _, facts in fix_searches(answer.searches)):
        return f"The budget ran out before {'it' if way.gap else share} was confirmed."
    if way.gap:
        return ""
    if way.meets_target:
        hope = " Today's cheaper way might too; more items would tell." if _today_may_do(way, answer) else ""
        return f"That meets {target}.{hope}"
    return f"Those are too few to confirm {target}." if way.accuracy >= way.target else f"That falls short of {target}."


def _today_may_do(way: Way, answer: Answer) -> bool:
    """Whether what the user runs already is cheaper than the fix, and was as often right as the target asks."""
    today = answer.today
    if not today or answer.is_today_at_another_length:
        return False
    ours, theirs = (way.cost, today.cost) if way.cost and today.cost else (way.tokens, today.tokens)
    return today.low < way.target <= today.accuracy and bool(ours and theirs and theirs < ours)
