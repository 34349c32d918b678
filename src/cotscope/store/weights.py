"""Weights that are named as on Hugging Face or by a folder: which revision they are, and where their files lie."""

import os
import re
from hashlib import file_digest, sha256
from pathlib import Path

from platformdirs import user_cache_path

from cotscope.errors import UserError
from cotscope.extras import full_package
from cotscope.measurements import WeightsFacts
from cotscope.params.model import Model
from cotscope.store.record import Record

# Never code, and never pickles, which can hold code.
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_TENSORS = ["model*.safetensors"]
HASHED = "sha256:"
"""Begins the revision of the user's own files."""


def cache_folder() -> Path:
    """Where converted weights are kept."""
    folder = Path(os.environ.get("COTSCOPE_CACHE") or user_cache_path("cotscope"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def folder_of(name: str, root: Path) -> Path | None:
    """The folder that a name stands for, or None for a name on the hub."""
    path = root / Path(name).expanduser()
    return path if path.is_dir() else None


def revision_of(name: str, asked: str | None, root: Path, recorded: str | None = None) -> str:
    """The hash of a folder, or the commit that a branch or tag on the hub points to.

    A recorded revision stands unless the folder is there, so that a study stays as it is while the hub moves on.
    """
    folder = folder_of(name, root)
    if folder:
        found = _hash_of(folder)
        if asked and asked.startswith(HASHED) and asked != found:
            raise UserError(f"the files in {name} are not those of its revision. Restore them, or remove the revision.")
        return found
    if recorded:
        return recorded
    if asked and re.fullmatch(f"[0-9a-f]{{40}}|{HASHED}.*", asked):
        return asked
    return _download(name, asked, ["config.json"]).name


def fetch(name: str, revision: str, root: Path, tensors: bool) -> Path:
    """The folder with a model's files. Without `tensors`, it may hold only the configuration and the tokenizer."""
    folder = folder_of(name, root)
    if folder:
        return folder
    if revision.startswith(HASHED):
        raise UserError(f"there is no folder {name}, and the weights in it are needed. Correct the path.")
    return _download(name, revision, [*_SMALL_FILES, *_TENSORS] if tensors else _SMALL_FILES)


def _hash_of(folder: Path) -> str:
    digest = sha256()
    for path in sorted(path for pattern in _SMALL_FILES + _TENSORS for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(path.name.encode() + file_digest(file, "sha256").digest())
    return HASHED + digest.hexdigest()


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with full_package("a local engine"):
        from huggingface_hub import snapshot_download
        from huggingface_hub.errors import GatedRepoError

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
    except GatedRepoError:
        raise UserError(
            f"{name} is gated. Accept its terms on huggingface.co, and put your access token into HF_TOKEN."
        ) from None
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise UserError(f"{name} is no folder, and could not be fetched from huggingface.co ({cause}).") from None


def weights_setting(model: Model) -> str:
    """What a record of measurements remembers the weights' revision and type under."""
    return f"{model.weights_name} {model.dtype or 'default'}"


def recorded_weights(model: Model, record: Record) -> WeightsFacts | None:
    facts = record.about.get("weights", {}).get(weights_setting(model))
    return facts and WeightsFacts(**facts)
