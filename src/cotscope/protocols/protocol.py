"""What a protocol is, and a condition: a protocol with its numbers and its step template."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from cotscope.params.sections import Experiment
from cotscope.protocols.loop import Memory
from cotscope.protocols.problem import Problem, Reading
from cotscope.replies import Ask

OWN_FUNCTION = "FILE.py:FUNCTION"


class Procedure(NamedTuple):
    """What runs one item under a condition, and how large that can get."""

    run: Callable[[Problem, Ask], Awaitable[Reading]]
    most_calls: int
    rereads: int = 0
    """How many earlier replies its prompts hold at most, all calls together."""
    all_at_once: bool = False
    """Whether it makes every call before it awaits any, so that none is left to guess at."""
    further_calls: Callable[[Problem], int] = lambda problem: 0
    """Those beyond `most_calls`, which only the item can tell."""
    most_tries: Callable[[Problem], int] = lambda problem: 1
    """How often each call may be made again, where that is seldom needed."""


@dataclass(frozen=True, eq=False)
class Protocol:
    """All that differs between protocols."""

    spelling: str
    """The name, then `-N` if it takes a number of chunks and `-K` if it takes votes."""
    procedure: Callable[["Condition", Experiment], Procedure] | None = None
    """None for a label of replies that were recorded elsewhere."""
    words: str = ""
    """What it is, for a reader of a report."""
    no_template: str | None = None
    """Why it takes no step template, if it takes none."""
    writes_steps: bool = True
    single_trace: bool = False
    """Whether an item is one chain of thought."""
    needs_partner: bool = False
    needs_states: bool = False
    own_prompts: bool = False
    """Whether it sends other prompts than the one that solves a chunk."""
    advisable: bool = True
    """False where it needs the truth, another item or padding, so that nobody would use it to solve a problem."""
    reconstructed: bool = False
    """Whether a paper names it but gives no procedure."""
    control_for: str | None = None
    """The protocol that it is compared with, at the same N, besides `cot`."""
    against_votes: bool = False
    """Whether `vote-K` is its control for spending more tokens."""
    plain: bool = False
    """Whether it is the one plain call that the others must beat, and that a horizon is measured on."""
    ships: bool = False
    """Whether a recipe can run it."""
    policy: type[Memory] | None = None
    """For a conversation: the memory that shortens it. Its K counts turns."""

    @property
    def name(self) -> str:
        return self.spelling.removesuffix("-K").removesuffix("-N") if self.procedure else self.spelling

    @property
    def chunked(self) -> bool:
        return "-N" in self.spelling[len(self.name) :]

    @property
    def voted(self) -> bool:
        return "-K" in self.spelling[len(self.name) :] and not self.policy

    @property
    def counts_turns(self) -> bool:
        return self.spelling.endswith("-K") and bool(self.policy)

    def match(self, text: str) -> re.Match[str] | None:
        if self.spelling == OWN_FUNCTION:
            return re.fullmatch(r"(?P<function>.+\.py:[^\W\d]\w*)", text)
        turns = r"-(?P<turns>[1-9]\d{0,5})" if self.counts_turns else ""
        chunks = r"-(?P<chunks>[1-9]\d{0,5})" if self.chunked else ""
        votes = r"-(?P<votes>[1-9]\d{0,5})" if self.voted else ""
        return re.fullmatch(rf"{self.name}{chunks}{votes}{turns}(?:\+(?P<template>[\w-]+))?", text, re.ASCII)


class Condition(NamedTuple):
    """A protocol with its numbers and its step template, such as `ssq-5+correct`."""

    protocol: Protocol
    chunks: int = 1
    votes: int = 1
    template: str | None = None
    turns: int = 0
    function: str | None = None
    """The file and the name of a policy of the user's own."""
    loaded: Callable[..., object] | None = None
    """That function, once a study has loaded it."""

    def __str__(self) -> str:
        name = self.function or self.protocol.name
        if self.protocol.counts_turns:
            name += f"-{self.turns}"
        if self.protocol.chunked:
            name += f"-{self.chunks}"
        if self.protocol.voted:
            name += f"-{self.votes}"
        return f"{name}+{self.template}" if self.template else name

    def procedure(self, experiment: Experiment) -> Procedure:
        if self.protocol.procedure is None:
            raise TypeError(f"{self} is only a label")
        return self.protocol.procedure(self, experiment)
