"""What a policy's prompts take over a whole conversation, with a call after each turn."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, takewhile

from cotscope.messages import Message, attachments_in, estimate_prompt_tokens, estimate_reasoning_tokens
from cotscope.protocols.policies.policy import Policy
from cotscope.replies import Reply

# Providers bill an image at a few hundred to a few thousand tokens.
_ATTACHMENT_TOKENS = 1000


def bill_of(policy: Policy) -> Reply:
    """What all the turns of a conversation are billed under a policy, by our estimate of their tokens.

    What a prompt shares with the one before, from its beginning, can come from a cache.
    """
    size, turns = _Sizes(), policy.transcript.turns
    system = size(policy.transcript.system)
    whole, shortened = (list(accumulate(map(size, some), initial=0)) for some in (turns, policy.shortened))

    def prompt_from(start: int, older: int, end: int) -> Iterator[Message]:
        """The messages of the prompt after `end` turns, without the first `start` older turns."""
        recent = chain.from_iterable(turns[index] for index in range(older, end))
        return chain(*policy.shortened[start:older], policy.stand_in_for(older), recent)

    tokens = cached = last_size = last_older = 0
    for end in range(1, len(turns) + 1):
        older = policy.older_after(min(end, policy.turns_over))
        if older == last_older:
            cached += last_size
        else:
            pairs = zip(prompt_from(last_older, last_older, end - 1), prompt_from(last_older, older, end), strict=False)
            same = (ours for ours, _ in takewhile(lambda pair: pair[0] is pair[1], pairs))
            cached += (system + shortened[last_older] + size(same)) if last_size else 0
        last_size = system + shortened[older] + size(policy.stand_in_for(older)) + whole[end] - whole[older]
        tokens, last_older = tokens + last_size, older
    return Reply(prompt_tokens=tokens, completion_tokens=0, cached_tokens=cached, cache_write_tokens=tokens - cached)


class _Sizes:
    """The tokens of some messages. Each message is estimated once."""

    def __init__(self) -> None:
        # The message is kept, so that no other gets its id.
        self._known: dict[int, tuple[Message, int]] = {}

    def __call__(self, messages: Iterable[Message]) -> int:
        return sum(map(self._of, messages))

    def _of(self, message: Message) -> int:
        if id(message) not in self._known:
            text = estimate_prompt_tokens([message]) + estimate_reasoning_tokens([message])
            self._known[id(message)] = message, text + _ATTACHMENT_TOKENS * len(attachments_in(message))
        return self._known[id(message)][1]
