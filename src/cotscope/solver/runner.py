"""What `Solver` and `Compactor` share: a model, its limits and its store, until they are closed."""

from os import PathLike
from pathlib import Path
from typing import Any, Self
from weakref import finalize

from cotscope.errors import Key, UserError
from cotscope.models.own_client import Connection
from cotscope.params.fields import validate
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.solver.background import BackgroundSession
from cotscope.store.ledger import Spent


class RecipeRunner:
    """Runs a recipe in an application. Threads and coroutines may share one, and then share its limits."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def spent(self) -> Spent:
        """The calls that it has bought, and their cost."""
        return self._background.session.budget.spent

    def close(self) -> None:
        """Waits for the calls in flight. It happens by itself when the object is dropped, or the program ends."""
        self._close()

    def _open(self, model: Model, connection: Connection, folder: str | Path, store: bool, limits: Any) -> None:
        run = validate(Run, limits, Key("run"))
        if not isinstance(folder, str | PathLike):
            raise UserError(f"folder must be a path, not {folder!r}. To keep no replies, pass store=False.")
        if run.dask:
            raise UserError("dask is for studies; make one with `cotscope init`.")
        connection.check(model)
        self._store = store
        self._background = BackgroundSession(model, run, Path(folder).resolve(), connection, store)
        self._close = finalize(self, self._background.close)
