"""Templates that a model proposes after reading failed traces, as in GEPA."""

import re

from cotscope.core.replies import Message, Reply, user
from cotscope.protocols.recipe import Wording
from cotscope.search.trials import Trial

_TRACES, _PROPOSALS, _LONGEST = 3, 4, 400
_REQUEST = """\
A language model works through a list one element at a time, and often goes wrong. Here are some of its failures.

{failures}

We will add one sentence to its prompt: "At each step, write down X." Propose {count} different texts for X that would \
keep it from such mistakes. Each must name everything that the next step needs, and be short. Reply with one a line, \
each as <template>X</template>."""


def request_for(failed: list[Trial]) -> list[Message]:
    """The shortest failures show most of the trace for their tokens."""
    shown = sorted(dict.fromkeys(trial.shown for trial in failed), key=len)[:_TRACES]
    failures = "\n\n".join(f"Failure {number}\n{text}" for number, text in enumerate(shown, 1))
    return [user(_REQUEST.format(failures=failures, count=_PROPOSALS))]


def proposed_in(reply: Reply, layout: str) -> list[Wording]:
    found = re.findall(rf"<template>([^<]{{2,{_LONGEST}}})</template>", reply.answer)
    texts = [re.sub(r"(?i)^at each step, write down ", "", " ".join(text.split())).rstrip(".") for text in found]
    return [
        Wording(f"proposed-{number}", layout, text)
        for number, text in enumerate(list(dict.fromkeys(filter(None, texts)))[:_PROPOSALS], 1)
    ]
