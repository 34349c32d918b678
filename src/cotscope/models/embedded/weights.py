"""Where an embedded model's weights are on this machine."""

from pathlib import Path

from filelock import FileLock

from cotscope.errors import MODEL, at, note
from cotscope.files import atomically
from cotscope.params.model import PINNED, Model
from cotscope.store.keys import users_file
from cotscope.store.weights import cache_folder, fetch


def gguf_file(model: Model, root: Path) -> Path:
    """The model's GGUF file. A pinned model is fetched and converted on first use."""
    if model.is_file:
        return users_file(model, root)
    revision = PINNED[model.name]
    path = cache_folder() / f"{Path(model.name).name}-{revision[:12]}{'-thinking' * model.thinking}-Q8_0.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from cotscope.models.embedded.convert import convert

            note(f"Fetching {model.name} from Hugging Face and converting it to {path}. This happens once.")
            with at(MODEL):
                source = fetch(model.name, revision, root, tensors=True)
            with atomically(path) as scratch:
                convert(source, scratch, model.thinking)
    return path
