"""Which weights a model's `weights` stands for."""

import os
import re
from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cotscope.core.measurements import WeightsFacts
from cotscope.core.params import Model
from cotscope.errors import Key, UserError

WEIGHTS = Key("model", "weights")
# Never code, and never pickles, which can hold code.
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_TENSORS = ["model*.safetensors"]


class Source(NamedTuple):
    """`folder` is None for a name on the hub."""

    name: str
    folder: Path | None
    facts: WeightsFacts

    def fetch(self, tensors: bool) -> Path:
        """Without `tensors`, only the configuration and the tokenizer."""
        if self.folder:
            return self.folder
        from huggingface_hub import snapshot_download

        try:
            wanted = _SMALL_FILES + _TENSORS * tensors
            return Path(
                snapshot_download(self.name, revision=self.facts.revision, allow_patterns=wanted, ignore_patterns="*/*")
            )
        except Exception as error:
            raise _unfetched(self.name, error) from None


def check_extra() -> None:
    if lacking := [name for name in ("torch", "transformers") if find_spec(name) is None]:
        raise UserError(
            f"probes with inside: true need {' and '.join(lacking)}. Install cotscope with its `inside` extra, "
            "as in `uv tool install '.[inside]'`, or in a checkout `uv sync --extra inside`."
        )


def folder_of(model: Model, root: Path) -> Path | None:
    return path if (path := root / Path(model.weights_name or "").expanduser()).is_dir() else None


def revision_of(model: Model, root: Path, recorded: WeightsFacts | None) -> str:
    """A folder that is there is hashed. Otherwise the recorded revision stands, so that the hub may move on."""
    if folder := folder_of(model, root):
        digest = sha256()
        for path in sorted(path for pattern in _SMALL_FILES + _TENSORS for path in folder.glob(pattern)):
            with path.open("rb") as file:
                digest.update(path.name.encode() + file_digest(file, "sha256").digest())
        return f"sha256:{digest.hexdigest()}"
    if recorded:
        return recorded.revision
    name, _, revision = (model.weights_name or "").partition("@")
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision or None)).parent.name
    except Exception as error:
        raise _unfetched(name, error) from None


def source_of(model: Model, root: Path, facts: WeightsFacts) -> Source:
    name, folder = (model.weights_name or "").partition("@")[0], folder_of(model, root)
    if not folder and facts.revision.startswith("sha256:"):
        raise UserError(f"there is no folder {name}, and some measurements are missing. Correct the path.", at=WEIGHTS)
    return Source(name, folder, facts)


def _unfetched(name: str, error: Exception) -> UserError:
    cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
    return UserError(f"{name} is no folder, and could not be fetched from huggingface.co ({cause}).", at=WEIGHTS)
