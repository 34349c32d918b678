"""A conversation as it is shown: the transcript beside what the model was sent, and where the fact was lost."""

from typing import Any

from cotscope.grading.items import Graded
from cotscope.messages import Message
from cotscope.protocols.policies.facts import FactHistory
from cotscope.protocols.policies.policy import Policy
from cotscope.tasks.transcripts import as_lines
from cotscope.traces.statements import pattern_for

_MOST_CHARACTERS = 500


def turns_of(policy: Policy) -> list[str]:
    return ["\n".join(_shown(message, policy) for message in turn) for turn in policy.transcript.turns]


def conversation_view(graded: Graded, policy: Policy, fact_history: FactHistory | None) -> dict[str, Any]:
    """`fact` and `origin` are turns, from 1. `holding` are the sent messages that state the truth, from 0."""
    pattern = pattern_for(graded.item.truth)
    origin = fact_history.turn_with(graded.reading.value) if fact_history and graded.outcome == "wrong" else None
    return {
        "sent": [_shown(message, policy) for message in policy.sent],
        "holding": [at for at, message in enumerate(policy.sent) if pattern and pattern.search(as_lines([message]))],
        "fact": fact_history and fact_history.turn,
        "origin": origin,
        "lost_by": fact_history and fact_history.lost_by,
        "text": _sentence(fact_history, origin),
    }


def _shown(message: Message, policy: Policy) -> str:
    """A long message is cut short, unless it states the truth."""
    text, pattern = as_lines([message]), pattern_for(policy.problem.item.truth)
    if len(text) <= _MOST_CHARACTERS or (pattern and pattern.search(text)):
        return text
    return f"{text[:_MOST_CHARACTERS]} … ({len(text) - _MOST_CHARACTERS:,} more characters)"


def _sentence(fact_history: FactHistory | None, origin: int | None) -> str:
    if fact_history is None:
        return "The transcript does not state the answer word for word, or the answer is too short to be looked for."
    text = f"The answer is last stated in {_place(fact_history.turn)}."
    if fact_history.was_sent:
        text += " It was in what the model was sent."
    elif fact_history.was_sent is None:
        text += " It was not sent word for word, but a summary may hold it in other words."
    elif fact_history.lost_by:
        text += f" Summary {fact_history.lost_by} lost it" + (
            ", after an earlier one had kept it." if fact_history.had_been_kept else "."
        )
    else:
        text += " The policy left it out."
    return text if origin is None else f"{text} The model's answer stands earlier, in {_place(origin)}."


def _place(turn: int) -> str:
    return f"turn {turn}" if turn else "the system message"
