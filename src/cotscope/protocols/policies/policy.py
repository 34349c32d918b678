"""What every policy has: the messages that it sends after any turn, and what those cost over a whole conversation."""

from functools import cached_property
from itertools import takewhile
from operator import is_
from typing import Any

from cotscope.core.params import Experiment
from cotscope.core.replies import Ask, Message, Reading, Reply, estimate_prompt_tokens
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Chain, Memory
from cotscope.protocols.problem import Problem
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.tasks.transcripts import Transcript, messages_of


class Policy(Memory):
    """The memory of a conversation. This one keeps all of it."""

    def __init__(self, problem: Problem, condition: Condition) -> None:
        super().__init__(problem)
        self.condition = condition
        self.transcript: Transcript = problem.item.input
        self.summaries: list[str] = []
        """Those that it has written, in order."""
        problem.policy = self

    def to_summarise(self) -> list[Chunk]:
        return []

    def sent_after(self, turns: int) -> list[Message]:
        """What stands for this many turns. A message that stays as it was must be the same object."""
        return messages_of(self.transcript.turns[:turns])

    @cached_property
    def sent(self) -> list[Message]:
        """What stands for the whole transcript."""
        return [*self.transcript.system, *self.sent_after(len(self.transcript))]

    def context_for(self, chunk: Chunk) -> list[Message]:
        return self.sent if chunk.final else []

    @cached_property
    def bill(self) -> Reply:
        """The prompts of a call after each turn, by our estimate of their tokens.

        What a prompt shares with the last one, from its beginning, is read from the provider's cache.
        """
        sizes: dict[int, tuple[Message, int]] = {}

        def size(messages: list[Message]) -> int:
            for message in messages:
                if id(message) not in sizes:
                    # The message is kept, so that no other gets its id.
                    sizes[id(message)] = message, estimate_prompt_tokens([message])
            return sum(sizes[id(message)][1] for message in messages)

        tokens, cached, last, last_size = 0, 0, list[Message](), 0
        for turns in range(1, len(self.transcript) + 1):
            prompt = [*self.transcript.system, *self.sent_after(turns)]
            shared = sum(takewhile(bool, map(is_, last, prompt)))
            shared_size = last_size - size(last[shared:])
            last, last_size = prompt, shared_size + size(prompt[shared:])
            tokens, cached = tokens + last_size, cached + shared_size
        return Reply(
            prompt_tokens=tokens, completion_tokens=0, cached_tokens=cached, cache_write_tokens=tokens - cached
        )


def policy_protocol(spelling: str, policy: type[Policy], **facts: Any) -> Protocol:
    """The protocol that runs the loop on the turns to summarise, and then on the question."""

    def procedure(condition: Condition, _: Experiment) -> Procedure:
        async def run(problem: Problem, ask: Ask) -> Reading:
            memory = policy(problem, condition)
            return await Chain(memory, [*memory.to_summarise(), problem.whole]).run(ask)

        def summaries(problem: Problem) -> int:
            if condition.function:
                # Nothing tells how often it asks.
                return 1
            return len(policy(Problem(problem.prompter, problem.item), condition).to_summarise())

        return Procedure(run, 1, further_calls=summaries)

    return Protocol(spelling, procedure, policy=policy, no_template="a conversation has no steps", **facts)
