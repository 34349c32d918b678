"""The text of every prompt. `{{ name }}` is replaced by a value and nothing else is interpreted."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from cotscope.errors import UserError, unknown

PROMPTS = {
    "system": "",
    "method": "Think step by step.",
    "template": "Think step by step. At each step, write down {{ writes }}.",
    "ending": "End your reply with {Result: X}, where X is {{ asks }}.",
    "example": "For example, {{ given }} on its own gives {Result: {{ answer }}}.",
    "solve": "{{ question }} {{ method }} {{ ending }} {{ example }}\n\n{{ input }}",
    "direct": (
        "{{ question }} Give the answer at once, and write no intermediate steps. {{ ending }} {{ example }}"
        "\n\n{{ input }}"
    ),
    "summary": (
        "Someone worked through this problem: {{ question }}\n\nTheir work:\n{{ work }}\n\n"
        "Do not solve it again or correct it. Only report what their work arrives at. {{ ending }} "
        "Their input was:\n\n{{ input }}"
    ),
    "probe": (
        "{{ problem }}\n\nThe work so far:\n{{ work }}\n\n"
        "Write only the next line, number {{ number }}, in the form of the last ones. Do not start again or go further."
    ),
    "compact": (
        "You keep the summary of a conversation, which will stand in for its earlier messages.\n\n"
        "The summary so far:\n{{ summary }}\n\nThe new messages:\n{{ messages }}\n\n"
        "Write the new summary, and nothing else. Keep every name, number and decision that may be needed later, word "
        "for word. Where something has changed, keep only its latest value."
    ),
    "filler": "Copy these words exactly: {{ words }}",
    "tot_step": (
        "{{ question }} The work is done in {{ rounds }} parts of about equal size.\n\nWork so far:\n{{ work }}\n\n"
        "Write part {{ round }} only, step by step, and stop without a final answer.\n\n{{ input }}"
    ),
    "tot_finish": (
        "{{ question }}\n\nWork so far:\n{{ work }}\n\nFinish the work, step by step. {{ ending }}\n\n{{ input }}"
    ),
    "tot_vote": (
        "Judge some attempts at this problem: {{ question }}\n\nWork so far:\n{{ work }}\n\n{{ candidates }}\n\n"
        "Check each candidate against the input below, and choose the one most likely to be free of mistakes. "
        "End your reply with {Result: X}, where X is that candidate's number.\n\n{{ input }}"
    ),
    "got_revisit": (
        "{{ question }}\n\nAn attempt:\n{{ work }}\n\n"
        "Go back over its steps one by one, mend any mistake, and write out the solution. {{ ending }}\n\n{{ input }}"
    ),
    "got_merge": (
        "{{ question }}\n\n{{ candidates }}\n\nMerge these candidates into one solution: keep the steps on which "
        "they agree, and work out again those on which they differ. {{ ending }}\n\n{{ input }}"
    ),
}
"""A study may override each of these, and a task's `question`."""

_PLACEHOLDER = re.compile(r"\{\{ *([\w.]+) *\}\}")
_UNSUPPORTED = re.compile(r"\{%|\{\{(?!\{)")
# What any prompt about a problem may use, and what stands for the input in it.
_PROBLEM_NAMES = {"question", "ending", "input", "start", "list"}
_INPUT_NAMES = {"input", "list"}


def fill(text: str, value_of: Callable[[str], Any]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(value_of(match[1])), text)


def placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def check_placeholders(text: str, allowed: Collection[str]) -> None:
    if _UNSUPPORTED.search(_PLACEHOLDER.sub("", text)):
        raise UserError("only plain placeholders such as {{ name }} are filled in; expressions are never run.")
    strange = sorted(placeholders(text) - set(allowed))
    if strange:
        raise UserError(unknown("placeholder", strange[0], sorted(allowed)))


def check_own_prompt(text: str, needed: Collection[str], allowed: Collection[str]) -> None:
    """For a prompt in a task file. A placeholder is a column's name there, so its letter case plays no part."""
    check_placeholders(fill(text, lambda name: f"{{{{ {name.lower()} }}}}"), [*needed, *allowed])
    missing = [name for name in needed if name not in map(str.lower, placeholders(text))]
    if missing:
        what = "the input" if missing[0] == "list" else "it"
        raise UserError(f"must hold {{{{ {missing[0]} }}}}, or the model would not see {what}.")


def check_prompt(name: str, text: str) -> None:
    """Refuse an override that could not be filled in, or that would hide from the model what it must work on."""
    if name not in PROMPTS and name != "question":
        raise UserError(unknown("prompt", name, ["question", *PROMPTS]))
    ours, theirs = placeholders(PROMPTS.get(name, "")), placeholders(text)
    check_placeholders(text, ours | (_PROBLEM_NAMES if "input" in ours else set()))
    needed = ours & {"problem", "work", "candidates", "words", "writes", "summary", "messages"} - theirs
    if "input" in ours and name != "summary" and not theirs & _INPUT_NAMES:
        needed.add("input")
    if name == "ending" and not re.search(r"result|\\boxed|<answer>", text, re.IGNORECASE):
        raise UserError("must ask for {Result: …}, \\boxed{…} or <answer>…</answer>, or no answer could be read.")
    if needed:
        raise UserError(f"must hold {{{{ {min(needed)} }}}}, or the model would not see it.")


def with_overrides(overrides: Mapping[str, str]) -> dict[str, str]:
    # YAML's block scalars end in a line break that nobody means.
    return PROMPTS | {name: text.strip() for name, text in overrides.items()}
