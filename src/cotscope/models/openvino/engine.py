"""The engine `openvino`, as the process that asks it sees it."""

from pathlib import Path

import psutil

from cotscope.errors import MODEL, at
from cotscope.extras import check_extra
from cotscope.models.openvino.convert import check_memory, converted
from cotscope.models.server_process import ServerProcess
from cotscope.params.model import Model

# Memory for attention's keys and values, in bytes: the least that is of use, and enough for a full batch of a 3B model.
_LEAST_CACHE, _MOST_CACHE = 2**30, 10 * 2**30


def openvino_server(model: Model, revision: str, root: Path, timeout: float) -> ServerProcess:
    """A server on one revision of a model, which is converted first if it has not been."""
    with at(MODEL):
        check_extra("openvino", "engine: openvino")
        folder = converted(model.name, revision, root)
        # OpenVINO maps the file, and keeps a second copy that is laid out for the processor.
        weights = 2 * sum(path.stat().st_size for path in folder.glob("*.bin"))
        check_memory(weights + _LEAST_CACHE, f"running {model.name}")
    spare = (psutil.virtual_memory().available - weights) // 2
    cache = min(max(spare, _LEAST_CACHE), _MOST_CACHE)
    settings = {"model": str(folder), "context": model.context_limit, "cache_gb": cache // 2**30}
    return ServerProcess(model, settings, timeout, "OpenVINO", "Check that it fits in memory, or name a smaller model.")
