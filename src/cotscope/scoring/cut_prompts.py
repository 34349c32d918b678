"""Prompts of which a server has dropped a part without saying so, as far as its token counts show."""

from collections.abc import Sequence
from itertools import pairwise

from cotscope.messages import estimate_prompt_tokens, is_count_of_characters
from cotscope.protocols.problem import Call
from cotscope.replies import looks_cut

# No server's context is shorter.
_SMALLEST_CONTEXT = 256
# Of the tokens that a turn should add, the share that it must: by our estimate alone, and once an earlier turn of the
# chain has shown how this tokenizer counts such text.
_ESTIMATED, _CALIBRATED = 0.6, 0.75


def cut_prompts(calls: Sequence[Call]) -> int:
    """Ollama drops the oldest turns until a prompt fits, so the counts of a growing history stop growing."""
    cut = {index for index, call in enumerate(calls) if looks_cut(call.messages, call.reply)}
    counts = [call.reply.prompt_tokens or 0 for call in calls]
    growing = all(len(earlier.messages) < len(later.messages) for earlier, later in pairwise(calls))
    # Counts that never change are not real ones.
    if growing and all(counts) and len(set(counts)) > 1:
        sizes = [estimate_prompt_tokens(call.messages) for call in calls]
        least, rate = _ESTIMATED * min(1, counts[0] / sizes[0]), None
        for index in range(1, len(calls)):
            added, counted = sizes[index] - sizes[index - 1], counts[index] - counts[index - 1]
            if added > 0 and counted < least * added and counts[index - 1] + added > _SMALLEST_CONTEXT:
                cut.add(index)
            elif added > 0:
                rate = min(rate or counted / added, counted / added)
                least = _CALIBRATED * rate
    return sum(not is_count_of_characters(counts[index], calls[index].messages) for index in cut)
