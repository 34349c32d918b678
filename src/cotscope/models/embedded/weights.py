"""Which weights an embedded model's name stands for, and where they are on this machine."""

import hashlib
import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cotscope.errors import UserError, note
from cotscope.files import atomically
from cotscope.params import PINNED, Model

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def identify(slug: str, model: Model, root: Path, recorded: str | None, look: bool = True) -> str | None:
    """What stands for the weights in keys. A user's file is hashed; where it is absent, the record's hash serves."""
    if model.engine != "embedded":
        return None
    if not model.is_file:
        return f"{model.name}@{PINNED[model.name]}:Q8_0"
    if recorded and not (look and _path(model, root).is_file()):
        return recorded
    with gguf_file(slug, model, root).open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def gguf_file(slug: str, model: Model, root: Path) -> Path:
    """A pinned model is fetched and converted on first use."""
    if model.is_file:
        if not (path := _path(model, root)).is_file():
            raise UserError(f"models.{slug}.name: there is no file {path}. Correct the path.")
        return path
    cache = Path(os.environ.get("COTSCOPE_CACHE") or user_cache_path("cotscope"))
    revision = PINNED[model.name]
    path = cache / f"{model.name.rpartition('/')[2]}-{revision[:12]}-Q8_0.gguf"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from cotscope.models.embedded.convert import convert

            note(f"Fetching {model.name} from Hugging Face and converting it to {path}. This happens once.")
            source = _download(slug, model.name, revision)
            with atomically(path) as scratch:
                convert(source, scratch)
    return path


def _path(model: Model, root: Path) -> Path:
    return root / Path(model.name).expanduser()


def _download(slug: str, name: str, revision: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(name, file, revision=revision)) for file in _FILES]
    except Exception as error:
        raise UserError(
            f"models.{slug}: {name} could not be fetched from huggingface.co ({str(error).splitlines()[0]}). "
            "Check the connection, or name a .gguf file."
        ) from None
    return paths[0].parent
