"""Decide, after a failed try, whether to try again, to give the request up, or to blame the server.

The rule: a request is to blame once it has failed eight times while the server is well. The server is well if it has
answered before, and at most four requests have begun to fail since its last success.
"""

import time
from collections import Counter
from collections.abc import Container
from math import inf

from cotscope.errors import MODEL, Key, UserError
from cotscope.models.faults import GaveUp, PassingFault, Rejected, ServerDown, TimedOut, Unavailable, Unreachable
from cotscope.params.sections import Run

FEW = 4
RETRY_SECONDS = 30
"""How long the client bears an outage inside a flow, before it leaves the retrying to Prefect."""
_TRIES, _TIME_OUTS = 8, 5
# An address that has not answered in this run is taken to be wrong after this many seconds without a connection.
_ABSENT_SECONDS = 1.0


class Health:
    """The failures of one run's requests.

    `known` are the keys that earlier runs gave up, and `proven` says that the store holds other replies. After
    `retry_seconds` of an outage, a call raises `ServerDown`, for a flow to retry its whole shard.
    """

    def __init__(self, run: Run, known: Container[str], proven: bool, retry_seconds: float = inf) -> None:
        self.has_answered = False
        self._run, self._known, self._proven, self._retry_seconds = run, known, proven, retry_seconds
        self._tries: Counter[str] = Counter()
        self._time_outs: Counter[str] = Counter()
        self._newly_failing: set[str] = set()
        self._failing_since: float | None = None

    def succeeded(self, key: str) -> None:
        self.has_answered, self._failing_since = True, None
        self._newly_failing.clear()
        del self._tries[key], self._time_outs[key]

    def failed(self, key: str, fault: PassingFault | Rejected) -> None:
        """Note a try. One that was throttled or found no server says nothing about its request."""
        self._failing_since = self._failing_since or time.monotonic()
        if not _is_the_servers(fault):
            if not self._tries[key] and key not in self._known:
                self._newly_failing.add(key)
            self._tries[key] += 1
            self._time_outs[key] += isinstance(fault, TimedOut)

    def check_retry(self, key: str, fault: PassingFault, first_failed_at: float) -> None:
        """Raises, unless the call is to be tried again."""
        now, patience = time.monotonic(), self._run.patience
        outage = now - (self._failing_since or now)
        if isinstance(fault, Unreachable) and outage > (patience if self.has_answered else _ABSENT_SECONDS):
            remedy = "Start the server or correct the address, and run again."
            raise UserError(f"{fault}. {remedy}", at=Key("model", "base_url"))
        if (fault.wait or 0) > patience:
            asked = f"the server asks for a wait of {fault.wait:.0f} s. Run again then. It said: {fault}"
            raise UserError(asked, at=MODEL)
        is_its_own = self._is_server_well and not _is_the_servers(fault)
        if self._time_outs[key] >= _TIME_OUTS:
            slow = f"a call had {fault}, {self._time_outs[key]} times. Raise "
            raise (GaveUp if is_its_own else UserError)(slow, Key("run", "timeout"), ".")
        if is_its_own and (self._tries[key] >= _TRIES or outage > patience):
            raise GaveUp(f"it failed {self._tries[key]} times, last with: {fault}")
        if outage > patience:
            remedy = f"). Run again when the server is well. The last fault: {fault}"
            raise UserError(f"no call has succeeded for {patience:g} s (", Key("run", "patience"), remedy, at=MODEL)
        if not (is_its_own or fault.throttled) and min(outage, now - first_failed_at) > self._retry_seconds:
            raise ServerDown(f"the server has been down for {outage:.0f} s: {fault}")

    def check_rejected(self, key: str, rejection: Rejected, others_open: bool) -> None:
        """A rejected request is not sent again. Raises, unless the other calls have yet to show who is to blame."""
        if key not in self._newly_failing or (not others_open and self._is_server_well):
            raise GaveUp(*rejection.args)
        if not others_open or len(self._newly_failing) > max(FEW, self._run.concurrency):
            raise rejection

    @property
    def _is_server_well(self) -> bool:
        return (self.has_answered or self._proven) and len(self._newly_failing) <= FEW


def _is_the_servers(fault: PassingFault | Rejected) -> bool:
    return isinstance(fault, Unavailable) or (isinstance(fault, PassingFault) and fault.throttled)
