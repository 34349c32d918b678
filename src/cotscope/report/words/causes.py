"""Each cause in words: what was found, and what to do about it."""

from typing import NamedTuple

from cotscope.analysis.causes.controls import Cause
from cotscope.analysis.rules import PARTS
from cotscope.analysis.scores import CellScores
from cotscope.report.words.figures import about, percent, points
from cotscope.scores import CellFacts


class CauseWords(NamedTuple):
    """The words for one cause. Each pair is a finding and its advice: in short, and then for each kind of evidence."""

    brief: str
    in_short: tuple[str, str] = ("", "")
    by_controls: tuple[str, str] = ("", "")
    by_views: tuple[str, str] = ("", "")
    in_conversations: tuple[str, str] = ("", "")


WORDS = {
    "truncation": CauseWords(
        "replies are cut off",
        in_short=("Its replies are cut off before they end.", "Raise the token limit, and run again."),
        by_controls=(
            "Its replies are cut off: {size} of single chains hit the token limit or the context with no wrong step "
            "to be seen, which is over half of their failures.",
            "Raise max_tokens, any tokens_per_element, or the context size, and run again before looking for another "
            "cause.",
        ),
        in_conversations=(
            "Under {baseline}, {size} of its questions fail because a reply or a summary is cut off, by the token "
            "limit or by the context.",
            "Raise max_tokens or the context size, or shorten the transcript with a policy.",
        ),
    ),
    "format": CauseWords(
        "no readable result",
        in_short=("It does not give its result in the form asked for.", "Try worked examples, or a clearer ending."),
        by_controls=(
            "It does not write its result in the form asked for: {size} of single chains have none that can be read, "
            "which is over half of their failures.",
            "Show more worked examples, with a template, or reword the prompt's ending, and run again.",
        ),
        in_conversations=(
            "Under {baseline}, {size} of its replies hold no answer that can be read.",
            "Say in the question how to answer, as the task's `answer` expects it.",
        ),
    ),
    "dropped": CauseWords(
        "the fact is dropped",
        in_short=("What it is sent no longer holds the answer.", "Try keeping more turns."),
        in_conversations=(
            "The policy loses facts: under {baseline}, {size} of its questions fail with the answer no longer in what "
            "the model was sent. That is {share} of the failures.",
            "Keep more turns, or have the summarising prompt keep such facts word for word.",
        ),
    ),
    "lost_place": CauseWords(
        "loses its place",
        in_short=("It loses its place in the list.", "Try numbering the elements."),
        by_views=(
            "It loses its place in the list: with the elements numbered, its chance of misreading one falls by {size}. "
            "That is {share} of its wrong steps.",
            "Number the elements (layout: numbered), or send fewer in a call.",
        ),
    ),
    "chunk_size": CauseWords(
        "too much in one call",
        in_short=("One call gets more elements than it can handle.", "Try fewer in a call."),
        by_controls=(
            "One call gets too many elements: given the input in chunks, with all its earlier steps still in view, the "
            "model gains {size}. That does not rule out interference within one call. It accounts for {share} of the "
            "failures.",
            "Give the model about {elements} elements in a call; the history may stay.",
        ),
    ),
    "interference": CauseWords(
        "old states interfere",
        in_short=(
            "It is misled by outdated values from its own earlier steps.",
            "Try handing on only the latest state.",
        ),
        by_controls=(
            "Old states interfere: with unrelated text of the same length in place of its own earlier steps, the model "
            "gains {size}. That is a lower bound, since it covers earlier chunks only. It accounts for {share} of the "
            "failures.",
            "Solve in chunks of about {elements} elements, and pass on nothing but the state.",
        ),
        by_views=(
            "Old states interfere: with them hidden, its updates go wrong {size} less often. That is {share} of its "
            "wrong steps.",
            "Try chunks that are handed nothing but the state.",
        ),
        in_conversations=(
            "Other values in the transcript interfere: with as much unrelated text in place of all turns but the one "
            "that holds the answer, the model gains {size} on the whole transcript. That is {share} of the failures.",
            "A summary that keeps only the latest values may help, if the model can write one.",
        ),
    ),
    "context_length": CauseWords(
        "a long context harms",
        in_short=("A long context harms it, whatever that holds.", "Try a shorter context."),
        by_controls=(
            "A long context harms, whatever it holds: with unrelated text taken out of it, the model gains {size}. It "
            "accounts for {share} of the failures.",
            "Keep the context short: chunks of about {elements} elements, with only the state passed on.",
        ),
        by_views=(
            "A long history harms, whatever it holds: with the older lines dropped, its updates go wrong {size} less "
            "often. That is {share} of its wrong steps.",
            "Try chunks that are handed nothing but the state, to keep the context short.",
        ),
        in_conversations=(
            "A long context harms, whatever it holds: with the unrelated text around the answer's turn taken out, the "
            "model gains {size}. That is {share} of the failures.",
            "A shorter transcript may help, if it keeps the facts. A search for a fix tests each policy.",
        ),
    ),
    "self_conditioning": CauseWords(
        "errs more after errors",
        in_short=("It errs more once it has seen errors.", "Try chunks, so that a slip leaves its view."),
        by_views=(
            "It errs more once it has seen errors: after a history with wrong steps, its updates go wrong {size} more "
            "often. That is {share} of its wrong steps after such a history. It explains later errors, never the "
            "first.",
            "Try chunks, so that a slip does not stay in view.",
        ),
    ),
    "ignores_state": CauseWords(
        "starts each chunk afresh",
        in_short=(
            "In chunks, it forgets the result so far.",
            "Try telling it to go on from the start that it is given.",
        ),
        by_controls=(
            "In chunks it ignores the state that it is handed: {size} of later chunks give the result that they would "
            "have from the very start.",
            "Say in the prompt to go on from the start that is given. If it is shown no worked examples, a template "
            "with examples: 2 adds some that start midway.",
        ),
    ),
    "state_slips": CauseWords(
        "slips in the state",
        in_short=("It slips when it combines the elements itself.", "Let code combine them."),
        by_views=(
            "It slips when it keeps the state: with the same form and examples, it is right {size} more often when "
            "code keeps that instead.",
            "Ask for one result for each element, and let code combine them.",
        ),
    ),
    "misjudges": CauseWords(
        "misjudges single elements",
        in_short=(
            "Some of its results are wrong even when it is asked for one at a time.",
            "Try examples, or a stronger model.",
        ),
        by_views=(
            "It misjudges {size} of elements even when each is sent alone, so no way of arranging calls mends those.",
            "Say in `each.prompt` how to judge such elements, add examples of them, or try a stronger model.",
        ),
    ),
    "step_errors": CauseWords(
        "single steps go wrong",
        in_short=("Single steps go wrong, whatever its context holds.", "Try votes, or a stronger model."),
        by_controls=(
            "Single steps go wrong whatever the context holds: one chain of thought fails on {size} of items, and no "
            "way of sending the input in chunks moves that by 10 points or cuts the error per step by 40%.",
            "Chunks will help little. Try a step template, a vote among samples, or a stronger model.",
        ),
        by_views=(
            "It gets {size} of single steps wrong, and for {share} of those no cause in its context is shown.",
            "Try another step template, votes among samples, or a stronger model.",
        ),
    ),
}


MENDED_BY_CHUNKS = ("interference", "context_length", "self_conditioning")


def finding_of(cause: Cause) -> str:
    words, controls, share = WORDS[cause.cause], cause.controls, about(cause.share)
    if cause.baseline:
        size = points(cause.size) if cause.cause in PARTS else percent(cause.size)
        text = words.in_conversations[0].format(size=size, share=share, baseline=cause.baseline.condition)
        return text + _which_summaries(cause.baseline.facts) if cause.cause == "dropped" else text
    if controls is None:
        size = percent(cause.size) if cause.cause in ("step_errors", "misjudges") else points(cause.size, sign="")
        return words.by_views[0].format(size=size, share=share)
    size = points(cause.size) if cause.cause in PARTS else percent(cause.size)
    text = words.by_controls[0].format(size=size, share=share)
    if cause.cause == "interference" and controls.fails_with_history:
        history, filler = (controls.cells[name].accuracy.value for name in ("history", "filler"))
        text = (
            f"Old states interfere when the input comes in turns: it is right on {history:.0%} with its earlier turns "
            f"in view, and on {filler:.0%} with unrelated text of the same length in their place, a gain of {size}."
        )
    ratio = controls.filler_token_ratio
    if "filler" in PARTS.get(cause.cause, ()) and ratio and not 0.8 <= ratio <= 1.25:
        text += f" Caution: by the server's count the filler's prompts were {ratio:.2f} times as long as the history's."
    return text


def _which_summaries(facts: CellFacts) -> str:
    if not facts.lost_by:
        return ""
    lost, worst = sum(facts.lost_by.values()), max(facts.lost_by, key=lambda number: facts.lost_by[number])
    return (
        f" Of the {lost:,} facts that summaries lost, {lost - facts.forgotten:,} never got into one, and "
        f"{facts.forgotten:,} were kept by one and forgotten by a later one. Summary {worst} lost most: "
        f"{facts.lost_by[worst]:,}."
    )


def advice_for(cause: Cause, unhelpful_chunks: CellScores | None = None) -> str:
    """`unhelpful_chunks` is a cell in which the study has tried chunks, where none is shown to help."""
    words, controls = WORDS[cause.cause], cause.controls
    if unhelpful_chunks and not controls and cause.cause in MENDED_BY_CHUNKS:
        return (
            "Chunks are the usual remedy, but this study does not bear that out: "
            f"in {unhelpful_chunks.parsed.chunks} chunks it is right on "
            f"{int(unhelpful_chunks.right.sum()):,} of {unhelpful_chunks.replies:,} items."
        )
    if cause.baseline:
        return words.in_conversations[1]
    if controls is None:
        return words.by_views[1]
    base = controls.base
    if cause.cause == "truncation" and base.outcomes["too_long"] > base.outcomes["truncated"]:
        return "The prompts and max_tokens together overflow the context. Lower max_tokens, or raise the context size."
    if cause.cause == "interference" and controls.fails_with_history:
        return "Do not keep earlier turns in the context: hand on the state alone, or send the input in one call."
    return words.by_controls[1].format(elements=base.chunk_size(controls.chunks or 1))
