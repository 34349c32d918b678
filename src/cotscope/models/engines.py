"""Start the engine that a model names."""

from pathlib import Path

from cotscope.core.params import Model, Run
from cotscope.models.embedded.engine import SLOTS, Embedded
from cotscope.models.embedded.weights import gguf_file
from cotscope.models.endpoint import Endpoint, Engine
from cotscope.models.openvino.engine import BATCH, OpenVino

_MOST_AT_ONCE = {"embedded": SLOTS, "openvino": BATCH}
# On a CPU a long reply is slow, not lost.
_LOCAL_TIMEOUT = 24 * 3600


def start_engine(model: Model, revision: str | None, root: Path, timeout: float) -> Engine:
    """`revision` is that of a local model's weights, which are looked for under `root` if they are the user's own."""
    if model.engine == "embedded":
        return Embedded(model, gguf_file(model, root), timeout)
    if model.engine == "openvino" and revision:
        return OpenVino(model, revision, root, timeout)
    return Endpoint.of(model, timeout)


def limits_for(model: Model, limits: Run) -> Run:
    """The user's limits, fitted to what the model's engine can take."""
    if not model.is_local:
        return limits
    concurrency = min(limits.concurrency, _MOST_AT_ONCE[model.engine])
    timeout = limits.timeout if "timeout" in limits.model_fields_set else _LOCAL_TIMEOUT
    return limits.model_copy(update={"concurrency": concurrency, "timeout": timeout})
