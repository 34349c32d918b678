"""Which weights a model's `weights` stands for."""

from pathlib import Path
from typing import NamedTuple

from cotscope.errors import Key, at
from cotscope.measurements import WeightsFacts
from cotscope.params.model import Model
from cotscope.store import weights

WEIGHTS = Key("model", "weights")


class WeightsSource(NamedTuple):
    """A name on the hub, or a folder under `root`."""

    name: str
    root: Path
    facts: WeightsFacts

    def fetch(self, tensors: bool) -> Path:
        """Without `tensors`, only the configuration and the tokenizer."""
        with at(WEIGHTS):
            return weights.fetch(self.name, self.facts.revision, self.root, tensors)


def revision_of(model: Model, root: Path, recorded: WeightsFacts | None) -> str:
    name, revision = _name_and_revision(model, root)
    with at(WEIGHTS):
        return weights.revision_of(name, revision, root, recorded.revision if recorded else None)


def source_of(model: Model, root: Path, facts: WeightsFacts) -> WeightsSource:
    name, _ = _name_and_revision(model, root)
    return WeightsSource(name, root, facts)


def _name_and_revision(model: Model, root: Path) -> tuple[str, str | None]:
    """An @ sets a revision apart, unless it is part of a folder's name."""
    whole = model.weights_name or ""
    if weights.folder_of(whole, root):
        return whole, None
    name, _, revision = whole.partition("@")
    return name, revision or None
