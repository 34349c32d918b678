"""The process that runs a study's flow, and with it Prefect. It ends when its standard input does."""

import asyncio
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from cotscope.errors import UserError
from cotscope.sweep.prefect.home import building_database, choose_server
from cotscope.sweep.prefect.job import Job
from cotscope.sweep.prefect.monitor import end_process_group, packed, unpack

_NICENESS = 10


def main() -> None:
    # Whatever a flow prints goes to the log, not into our messages.
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def tell(*message: Any) -> None:
        out.write(packed(message))
        out.flush()

    try:
        asyncio.run(_follow(tell))
    except Exception as error:
        tell("failed", str(error) if isinstance(error, UserError) else f"the flow failed: {error!r}")
        raise
    tell("finished")


async def _follow(tell: Callable[..., None]) -> None:
    # Not sys.stdin: a thread that is blocked in it would abort the interpreter's exit.
    source, loop = os.fdopen(os.dup(0), "rb"), asyncio.get_running_loop()
    sys.path[:], layout, model, dask, shards, may_yield, fan_out = unpack(source)

    def tell_and_settle(kind: str, *news: Any) -> None:
        if kind == "up":
            starting.close()
        tell(kind, *news)

    def listen() -> None:
        while message := unpack(source):
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(job.hear, *message)
        end_process_group(os.getpid())

    job, starting = Job(model, dask, shards, tell_and_settle), ExitStack()
    threading.Thread(target=listen, daemon=True).start()
    if not choose_server(layout):
        tell("temporary")
        if may_yield and sys.platform != "win32":
            os.nice(_NICENESS)
        starting = building_database(layout)
    await pickle.loads(fan_out)(job)


if __name__ == "__main__":
    main()
