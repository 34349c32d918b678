"""An answer as a colleague would give it across the desk: today, why, and the fix, in under 100 words."""

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import Fix, fix_searches
from cotscope.report.words.causes import MENDED_BY_CHUNKS, WORDS
from cotscope.report.words.conditions import condition_in_words
from cotscope.report.words.failures import KINDS
from cotscope.report.words.figures import counted
from cotscope.report.words.fixes import how_to, price_in_words


def short_rows(answer: Answer) -> list[tuple[str, str]]:
    """Labelled sentences. A label that is repeated goes on from the row before."""
    if answer.cut_off and answer.is_set_by_our_limit:
        cut_off = f"The token limit ended {answer.cut_off.count:,} of {counted(answer.cut_off.chains, 'chain')} early."
        advice = "That says nothing of the model. Raise the limit, and the cap if it is tight."
        return [("Cut off", f"{cut_off} {advice}"), *(_fix(answer) if answer.fix else [])]
    rows = [("Today", _today(answer)), ("Why", _why(answer)), *_fix(answer)]
    if answer.unread and not answer.causes:
        # Its accuracy may be our reader's fault, and must not pass for the model's.
        rows[:2] = [("Unread", "No answer could be read in most of its replies. --details shows one, and what to do.")]
    return [(label, text) for label, text in rows if text]


def _today(answer: Answer) -> str:
    today, task, sentences = answer.today, answer.about_task, []
    if today and not (answer.accuracies and answer.accuracies[0].label):
        is_named = answer.baseline and not answer.baseline.parsed.protocol.plain
        own = f" under {condition_in_words(today.condition)}" if is_named else ""
        longest = answer.accuracies[0].lengths[1] if answer.accuracies else 0
        length = f" at length {longest:,}" if longest and not (answer.fix or answer.best or answer.baseline) else ""
        sentences.append(f"{today.accuracy:.0%} right{length}{own}{price_in_words(today, task, ', at')}.")
    elif answer.accuracies:
        label, share, _ = answer.accuracies[0]
        best = f', under "{label}", the best of its labels' if len(answer.accuracies) > 1 else ""
        sentences.append(f"{share.value:.0%} right on {counted(share.n, 'item')}{best}.")
    # From the weights comes only a lower bound, which would need more words.
    if (horizon := answer.horizon) and horizon.basis != "weights":
        steps, attempts = counted(max(1, horizon.length), task.step_unit), task.words.attempts
        if horizon.over:
            holds = "still end right" if horizon.basis == "answers" else "are still faultless"
            sentences.append(f"Half or more of its {attempts} {holds} at {steps}.")
        else:
            sentences.append(f"Half of its {attempts} go wrong within about {steps}.")
    return " ".join(sentences)


def _why(answer: Answer) -> str:
    if answer.causes:
        first, *others = dict.fromkeys(cause.cause for cause in answer.causes)
        return WORDS[first].in_short[0] + (f" A second cause: {WORDS[others[0]].brief}." if others else "")
    if answer.faultless:
        return "Nothing is shown to be wrong."
    if answer.unexplained_gain:
        return "Shorter calls help, but we cannot yet tell why."
    kind, share = next(iter(answer.failures.shares.items())) if answer.failures else ("wrong_answer", None)
    if kind == "wrong_answer" or not share:
        return "We cannot tell yet."
    is_stale = any(one.shown and one.source == "stale_state" for one in answer.sources)
    stale = " Its wrong values often fit an older one." if is_stale else ""
    return f"No cause is shown yet. Of its failures, {share.value:.0%} first {KINDS[kind][0]}.{stale}"


def _fix(answer: Answer) -> list[tuple[str, str]]:
    way, searched = answer.fix or answer.best, [facts for _, facts in fix_searches(answer.searches)]
    if way and not answer.fix and _is_todays_way(way, answer):
        ran_out = " before the budget ran out" if any(facts.exhausted for facts in searched) else ""
        rows = [("Fix", f"Nothing that was tried{ran_out} did better than today's prompt.")]
        if way.accuracy >= way.target:
            rows.append(("Fix", f"It may meet the target of {100 * way.target:.3g}%, but that is not confirmed."))
        return rows
    if way:
        how = how_to(way, answer.about_task)
        lead = f"{how[0].upper()}{how[1:]}." if answer.fix else f"None is confirmed. The best so far: {how}."
        return [("Fix", lead), ("Fix", _measured(way, answer))]
    if searched:
        if searched[0].items_needed:
            return [("Fix", f"Confirming your target takes {searched[0].items_needed:,} rows or more.")]
        return [("Fix", "The budget ran out before one was found." if searched[0].exhausted else "None was found.")]
    if not answer.causes:
        return []
    if answer.unhelpful_chunks and answer.causes[0].cause in MENDED_BY_CHUNKS:
        return [("Fix", "None is confirmed yet. Sending the input in parts is not shown to help.")]
    return [("Fix", f"None is confirmed yet. {WORDS[answer.causes[0].cause].in_short[1]}")]


def _is_todays_way(way: Fix, answer: Answer) -> bool:
    """Whether its figures are the very ones that stand under Today."""
    today = answer.today
    is_same = today and (way.accuracy, way.items, way.tokens) == (today.accuracy, today.items, today.tokens)
    return bool(is_same and way.is_one_call)


def _measured(way: Fix, answer: Answer) -> str:
    items = f"{way.items:,} fresh items" if way.confirmed else counted(way.items, "item")
    text = f"{way.accuracy:.0%} right ({100 * way.low:.0f} to {100 * way.high:.0f}) on {items}"
    text += f"{price_in_words(way, answer.about_task, ', at')}."
    if way.meets_target:
        return text
    if any(facts.exhausted for _, facts in fix_searches(answer.searches)):
        return f"{text} The budget ran out."
    doubt = "Those are too few to confirm" if way.accuracy >= way.target else "That falls short of"
    return text if way.gap else f"{text} {doubt} the target of {100 * way.target:.3g}%."
