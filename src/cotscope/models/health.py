"""Whether it is the server that fails, or one request."""

import time
from collections.abc import Container
from dataclasses import dataclass

from cotscope.core.params import Run
from cotscope.errors import MODEL, Key, UserError
from cotscope.models.faults import GaveUp, PassingFault, Rejected, TimedOut, Unreachable

# Seconds for which an address may take no connection: before it has ever answered, and after.
_ABSENT, _GONE = 1.0, 8.0
# Refusals further apart than one try at connecting are separate blips.
_SAME_OUTAGE = 6.0
# The fewest tries before a request is given up: a new one, one that an earlier run gave up, and one that times out.
_TRIES, _TRIES_AGAIN, _TIME_OUTS = 8, 3, 5
# On a server that often fails by chance it takes more, so that chance gives a request up in this share of sweeps.
_BY_CHANCE = 1e-3
# If more requests than this fail with no success since, it is the server.
FEW = 4


@dataclass
class Trouble:
    """One request that has failed, since its first try was sent."""

    since: float
    known: bool
    tries: int = 0
    time_outs: int = 0


class Health:
    """Tells a request that keeps failing from a server that does.

    `known` are the keys that earlier runs gave up, and `proven` says that the store holds other replies.
    """

    def __init__(self, run: Run, known: Container[str], proven: bool) -> None:
        self._run, self._known, self._proven = run, known, proven
        self._troubles: dict[str, Trouble] = {}
        self._successes = self._passed_faults = 0
        self._sent_at = self._came_at = 0.0
        """Of the latest try that succeeded."""
        self._failing_since: float | None = None
        self._outage: tuple[float, float] | None = None

    def succeeded(self, key: str, sent_at: float) -> None:
        self._successes += 1
        self._sent_at, self._came_at = max(self._sent_at, sent_at), time.monotonic()
        self._failing_since = self._outage = None
        trouble = self._troubles.pop(key, None)
        if trouble:
            self._passed_faults += trouble.tries

    def failed(self, key: str, sent_at: float) -> Trouble:
        return self._troubles.setdefault(key, Trouble(sent_at, key in self._known))

    def bear(self, key: str, fault: PassingFault) -> None:
        """Raises, unless the call is to be tried again."""
        now, trouble, patience = time.monotonic(), self._troubles[key], self._run.patience
        self._failing_since = self._failing_since or now
        began = self._outage[0] if self._outage and now - self._outage[1] < _SAME_OUTAGE else now
        self._outage = (began, now) if isinstance(fault, Unreachable) else None
        if self._outage and now - began > (_GONE if self._successes else _ABSENT):
            raise UserError(f"{fault}. Start the server or correct the address, and run again.", at=_ADDRESS)
        if (fault.wait or 0) > patience:
            asked = f"the server asks for a wait of {fault.wait:.0f} s. Run again then. It said: {fault}"
            raise UserError(asked, at=MODEL)
        out_of_patience = now - self._failing_since > patience
        if not (self._outage or fault.throttled):
            trouble.tries += 1
            trouble.time_outs += isinstance(fault, TimedOut)
            if trouble.time_outs >= _TIME_OUTS:
                slow = f"a call took over {self._run.timeout:g} s, {trouble.time_outs} times. Raise "
                raise (GaveUp if self._is_alone(trouble, True) else UserError)(slow, Key("run", "timeout"), ".")
            if (out_of_patience or self._is_no_chance(trouble)) and self._is_alone(trouble, out_of_patience):
                raise GaveUp(f"it failed {trouble.tries} times, last with: {fault}")
        if out_of_patience:
            raise UserError(
                f"no call has succeeded for {patience:g} s (",
                Key("run", "patience"),
                f"). Run again when the server is well. The last fault: {fault}",
                at=MODEL,
            )

    def weigh(self, key: str, rejection: Rejected, others_open: bool) -> None:
        """A rejected request is not sent again. Raises, unless the other calls have yet to show who is to blame."""
        if self._is_alone(self._troubles[key], not others_open):
            raise GaveUp(*rejection.args)
        if not others_open or self._unexplained() > max(FEW, self._run.concurrency):
            raise rejection

    def _is_no_chance(self, trouble: Trouble) -> bool:
        rate = self._passed_faults / max(1, self._passed_faults + self._successes)
        enough = trouble.tries >= (_TRIES_AGAIN if trouble.known else _TRIES)
        return enough and rate**trouble.tries * self._successes < _BY_CHANCE

    def _is_alone(self, trouble: Trouble, at_last: bool) -> bool:
        """`at_last` says that no more evidence will come."""
        if self._unexplained() > FEW:
            return False
        beside_it = self._came_at > trouble.since
        return self._is_overtaken(trouble) or beside_it or (at_last and (self._proven or self._successes > 0))

    def _is_overtaken(self, trouble: Trouble) -> bool:
        return trouble.known or self._sent_at > trouble.since

    def _unexplained(self) -> int:
        return sum(not self._is_overtaken(trouble) for trouble in self._troubles.values())


_ADDRESS = Key("model", "base_url")
