"""Start the engine that a model names."""

from importlib.util import find_spec
from pathlib import Path

from cotscope.errors import Key, UserError
from cotscope.extras import full_package
from cotscope.models.endpoint import Endpoint, Engine, Timeout
from cotscope.models.own_client import OUR_OWN, Connection, OwnClient
from cotscope.params.model import CALLS_AT_ONCE, Model
from cotscope.params.sections import Run

# On a CPU a long reply is slow, not lost.
_LOCAL_TIMEOUT = 24 * 3600


def start_engine(
    model: Model, revision: str | None, root: Path, limits: Run, connection: Connection = OUR_OWN
) -> Engine:
    """`revision` is that of a local model's weights, which are looked for under `root` if they are the user's own."""
    timeout, is_named = limits.timeout, "timeout" in limits.model_fields_set
    if connection.client is not None:
        return OwnClient(model, connection, timeout if is_named else None)
    if not model.is_local:
        return Endpoint.of(model, Timeout(timeout, allows_for_length=not is_named), connection.headers)
    with full_package(f"engine: {model.engine}"):
        from cotscope.models.embedded.engine import Embedded
        from cotscope.models.embedded.weights import gguf_file
        from cotscope.models.openvino.engine import openvino_server

    if model.engine == "embedded":
        if find_spec("xllamacpp") is None:
            raise UserError(
                "needs xllamacpp, which has no build for this platform. Use an endpoint.", at=Key("model", "engine")
            )
        return Embedded(model, gguf_file(model, root), timeout)
    return openvino_server(model, revision or "", root, timeout)


def limits_for(model: Model, limits: Run) -> Run:
    """The user's limits, fitted to what the model's engine can take."""
    if not model.is_local:
        return limits
    concurrency = min(limits.concurrency, CALLS_AT_ONCE[model.engine])
    timeout = limits.timeout if "timeout" in limits.model_fields_set else _LOCAL_TIMEOUT
    return limits.model_copy(update={"concurrency": concurrency, "timeout": timeout})
