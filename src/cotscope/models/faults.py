"""The ways in which one try at a call can fail without being a reason to stop."""

from cotscope.errors import UserError
from cotscope.replies import Reply


class PassingFault(Exception):
    """Worth another try, and never stored. `billed` holds the usage, as far as known, if the server may bill it."""

    def __init__(
        self, cause: str, wait: float | None = None, throttled: bool = False, billed: Reply | None = None
    ) -> None:
        super().__init__(cause)
        self.wait = wait
        self.throttled = throttled
        self.billed = billed


class TimedOut(PassingFault):
    """The server may have finished the reply, and billed it."""


class Unavailable(PassingFault):
    """The server takes no request at all just now."""


class Unreachable(Unavailable):
    """No address of the model takes a connection."""


class Rejected(UserError):
    """The server refuses a request without saying which setting is to blame. It may take all the others."""


class ServerDown(UserError):
    """The server has failed every call for a while, but the run's patience is not yet over."""


class GaveUp(UserError):
    """One request keeps failing while others succeed."""
