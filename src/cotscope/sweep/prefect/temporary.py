"""A temporary Prefect server, as a process.

Its arguments are a port, the id of the process that it ends with, and the folder of its database.
"""

import asyncio
import os
import sys
import threading
import time
from pathlib import Path

import psutil
from filelock import FileLock

from cotscope.sweep.live.command import is_alive

_LOOK_SECONDS = 0.1
_NICENESS = 10


def build_database(home: Path) -> None:
    """A database that a kill has left half built is cleared, and built anew."""
    from prefect.server.database import provide_database_interface

    unfinished = home.with_suffix(".unfinished")
    with FileLock(home.with_suffix(".lock")):
        database = home / "prefect.db"
        if database.exists() and not unfinished.exists():
            return
        unfinished.touch()
        for path in home.glob("prefect.db*"):
            path.unlink()
        home.mkdir(exist_ok=True)
        asyncio.run(provide_database_interface().create_db())
        unfinished.unlink()


def _end_with(owner: psutil.Process) -> None:
    while is_alive(owner):
        time.sleep(_LOOK_SECONDS)
    os._exit(0)


def main() -> None:
    port, owner, home = sys.argv[1:]
    threading.Thread(target=_end_with, args=[psutil.Process(int(owner))], daemon=True).start()
    build_database(Path(home))
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    if sys.platform != "win32":
        # From here on it only keeps the books, so calls and a local model come first.
        os.nice(_NICENESS)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error")


if __name__ == "__main__":
    main()
