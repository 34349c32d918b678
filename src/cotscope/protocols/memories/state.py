"""Sequential state quarantining, the first paper's method: a call sees only the state that the last one reported."""

from cotscope.protocols.loop import Memory
from cotscope.protocols.memories import chain_protocol

SSQ = chain_protocol(
    "ssq-N",
    Memory,
    control_for="history",
    against_votes=True,
    ships=True,
    words="the input in N chunks, each in a call of its own that is handed only the state so far",
)
