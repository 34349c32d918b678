"""Which addresses a model's stored replies came from. Two servers may know different weights by one name.

Only hashes are kept, since a store gets published. They are noted in the journal's folder, and copied into the record.
"""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from cotscope.errors import Key, UserError
from cotscope.params.model import Model
from cotscope.params.urls import origin_of
from cotscope.store import Store
from cotscope.store.keys import key_of


class Addresses:
    """The addresses at which a model is asked now. A local engine has none, since its keys name its very weights."""

    def __init__(self, model: Model, store: Store, urls: Iterable[str] | None = None) -> None:
        self._model, self._store = model, store
        self._urls = [] if model.is_local else list(urls or model.base_url)
        self._name = key_of([model.name, model.revision])[:16]
        self._now = {key_of([origin_of(url), urlsplit(url).path.rstrip("/")])[:16] for url in self._urls}
        self._is_noted = False

    def check(self) -> None:
        """Refuse to take one server's replies for another's. A store that has noted no address takes any."""
        known = self._known()
        if self._now and known and not (known & self._now or self._model.same_model):
            raise UserError(
                f"the stored replies of {self._model.name} came from another address than {self._urls[0]}, which may "
                "serve other weights by that name. If the weights are the same, set ",
                Key("model", "same_model"),
                " to true, or pass --same-model. If not, give the model a new ",
                Key("model", "revision"),
                ", or use another folder.",
                at=Key("model", "base_url"),
            )

    def note(self) -> None:
        """Call it once a reply has been used, so that an address with a typing error is never noted."""
        if not self._is_noted:
            self._is_noted = True
            # A folder that holds every reply may be read-only.
            with suppress(OSError, UserError):
                for address in self._now - self._known():
                    self._store.journal.check_writable()
                    (self._store.journal.folder / f"{self._name}-{address}.address").touch()

    def record(self) -> None:
        self.note()
        record = self._store.record
        if self._now:
            record.write_about(addresses=record.about.get("addresses", {}) | {self._name: sorted(self._known())})

    def _known(self) -> set[str]:
        noted = self._store.journal.folder.glob(f"{self._name}-*.address")
        recorded = self._store.record.about.get("addresses", {}).get(self._name, [])
        return {*recorded, *(path.stem.partition("-")[2] for path in noted)}
