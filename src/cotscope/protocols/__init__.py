"""Protocols: how calls are arranged. Each is a deterministic async function of a problem and an `ask`.

To add one, write its file and list it in `PROTOCOLS`.
"""

from functools import cache

from cotscope.errors import UserError, unknown
from cotscope.protocols.direct import DIRECT
from cotscope.protocols.graph import GOT
from cotscope.protocols.memories.filler import FILLER
from cotscope.protocols.memories.foreign import FOREIGN
from cotscope.protocols.memories.history import HISTORY
from cotscope.protocols.memories.oracle import ORACLE
from cotscope.protocols.memories.state import SSQ
from cotscope.protocols.memories.summary import SUMMARY
from cotscope.protocols.policies.compact import COMPACT
from cotscope.protocols.policies.controls import FACT_ONLY, PADDED
from cotscope.protocols.policies.function import FUNCTION
from cotscope.protocols.policies.shortening import TRIM, WHOLE, WINDOW
from cotscope.protocols.protocol import Condition, Procedure, Protocol
from cotscope.protocols.single import COT
from cotscope.protocols.tree import TOT
from cotscope.protocols.vote import VOTE

__all__ = ["COT", "PROTOCOLS", "SSQ", "VOTE", "Condition", "Procedure", "Protocol", "condition_of", "parse_condition"]

_FOR_INPUTS = DIRECT, COT, TOT, GOT, SSQ, SUMMARY, ORACLE, HISTORY, FILLER, FOREIGN, VOTE
_FOR_CONVERSATIONS = WHOLE, WINDOW, TRIM, COMPACT, FUNCTION, PADDED, FACT_ONLY
PROTOCOLS = {one.name: one for one in (*_FOR_INPUTS, *_FOR_CONVERSATIONS)}
MAX_VOTES = 100


@cache
def parse_condition(name: str) -> Condition:
    for protocol in PROTOCOLS.values():
        match = protocol.match(name)
        if match:
            break
    else:
        spellings = [one.spelling for one in PROTOCOLS.values()]
        raise UserError(f"{unknown('condition', name, spellings)} N and K are 1 or more, as in ssq-5 or ssq-5+correct.")
    found = match.groupdict()
    chunks, votes, turns = int(found.get("chunks", 1)), int(found.get("votes", 1)), int(found.get("turns", 0))
    condition = Condition(protocol, chunks, votes, found.get("template"), turns, found.get("function"))
    if condition.template and protocol.no_template:
        raise UserError(
            f'"{name}": {protocol.name} takes no template, since {protocol.no_template}. Use "{protocol.name}".'
        )
    if condition.votes > MAX_VOTES:
        raise UserError(f'"{name}": {protocol.name} takes at most {MAX_VOTES} samples.')
    return condition


@cache
def condition_of(label: str) -> Condition:
    """Recorded replies may carry any label; that is then a protocol of its own."""
    try:
        return parse_condition(label)
    except UserError:
        return Condition(Protocol(label))
