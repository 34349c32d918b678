"""The part of the generate stage that measures on a model's weights. Measurements are stored as replies are."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cotscope.errors import UserError, at, note
from cotscope.extras import check_extra
from cotscope.measurements import WeightsFacts
from cotscope.models.weights.source import WEIGHTS, revision_of, source_of
from cotscope.params.model import Model
from cotscope.params.sections import RIVAL
from cotscope.probes.passes import Pass
from cotscope.progress import progress
from cotscope.replies import Reply
from cotscope.store import Store
from cotscope.store.keys import key_of
from cotscope.store.weights import recorded_weights, weights_setting
from cotscope.study import Shard, Study

if TYPE_CHECKING:
    from cotscope.models.weights.loading import Blueprint

_PART_MEASUREMENTS = 500


class Inside:
    """Measures what some shards of probes lack on a model's weights, which they all run in one type.

    `store` is that of the model's measurements. Nothing here imports torch unless one is missing.
    """

    def __init__(self, study: Study, model: Model, shards: list[Shard], store: Store) -> None:
        self._study, self._model, self._shards, self._store = study, model, shards, store
        self._slug = shards[0].cell.model
        self._facts = recorded_weights(self._model, store.record)
        if self._facts:
            revision = revision_of(self._model, study.layout.root, self._facts)
            self._facts = self._facts.model_copy(update={"revision": revision})

    def missing(self) -> Iterator[Pass]:
        facts = self._facts
        return (one for one in self._passes() if not (facts and self._store.get(key_of(one.identity(facts)))))

    def check(self) -> "Blueprint":
        """Refuse whatever would go wrong later, before any tensor is fetched."""
        with at("params.yaml"):
            check_extra("inside", "a probe with inside: true")
            from cotscope.models.weights.loading import Blueprint

            blueprint = Blueprint(source_of(self._model, self._study.layout.root, self._settled()))
            for one in self.missing():
                if one.view in ("full", "numbered") or one.view.startswith(RIVAL):
                    blueprint.check_length(blueprint.tokenizer.count(one), f"{one.item_id} with its trace")
        return blueprint

    def measure(self) -> None:
        blueprint, facts, total = self.check(), self._settled(), sum(1 for _ in self.missing())
        if not total:
            return
        import torch

        from cotscope.models.weights.measuring import Measurer

        note(f"{self._slug}: {total:,} passes to measure, in {facts.dtype}.")
        try:
            with at("params.yaml"):
                measurer = Measurer(blueprint.load(), blueprint.tokenizer)
            self._remember()
            with progress(self._slug, "passes") as show:
                for done, one in enumerate(self.missing(), 1):
                    text = measurer.measure(one).model_dump_json(exclude_none=True)
                    self._store.journal.put(Reply(key_of(one.identity(facts)), text, time=time.time()))
                    show(done, total, "")
        except torch.OutOfMemoryError:
            raise UserError("memory ran out. What is measured is stored; lower the lengths.", at=WEIGHTS) from None

    def record(self) -> None:
        """Copy what the study needs from the journal into the record."""
        record, facts = self._store.record, self._settled()
        new: dict[str, tuple[Reply, str]] = {}
        for one in self._passes():
            key = key_of(one.identity(facts))
            if not record.get(key) and (reply := self._store.get(key)):
                new[key] = reply, one.item_id
            if len(new) >= _PART_MEASUREMENTS:
                record.add(new.values())
                new.clear()
        record.add(new.values())
        self._remember()

    def _passes(self) -> Iterator[Pass]:
        return (one for shard in self._shards for one in self._study.passes(shard))

    def _settled(self) -> WeightsFacts:
        if self._facts is None:
            from cotscope.models.weights.loading import default_dtype

            revision = revision_of(self._model, self._study.layout.root, None)
            self._facts = WeightsFacts(revision=revision, dtype=self._model.dtype or default_dtype())
        return self._facts

    def _remember(self) -> None:
        """So that a clone finds the measurements with neither the hub nor torch, and goes on in the same type."""
        record = self._store.record
        record.write_about(
            weights=record.about.get("weights", {}) | {weights_setting(self._model): self._settled().model_dump()}
        )
