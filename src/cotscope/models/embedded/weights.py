"""Where an embedded model's weights are on this machine."""

import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cotscope.core.params import PINNED, Model
from cotscope.errors import MODEL, UserError, note
from cotscope.files import atomically
from cotscope.store.keys import users_file

_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model*.safetensors"]


def gguf_file(model: Model, root: Path) -> Path:
    """A pinned model is fetched and converted on first use."""
    if model.is_file:
        return users_file(model, root)
    cache = Path(os.environ.get("COTSCOPE_CACHE") or user_cache_path("cotscope"))
    revision = PINNED[model.name]
    path = cache / f"{model.name.rpartition('/')[2]}-{revision[:12]}-Q8_0.gguf"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from cotscope.models.embedded.convert import convert

            note(f"Fetching {model.name} from Hugging Face and converting it to {path}. This happens once.")
            source = _download(model.name, revision)
            with atomically(path) as scratch:
                convert(source, scratch)
    return path


def _download(name: str, revision: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:
        raise UserError(
            f"{name} could not be fetched from huggingface.co ({str(error).splitlines()[0]}). "
            "Check the connection, or name a .gguf file.",
            at=MODEL,
        ) from None
