"""The packages that only some features need."""

from importlib.util import find_spec

from cotscope.errors import UserError

_MODULES = {"inside": ("torch", "transformers"), "openvino": ("openvino_genai", "transformers", "uv")}


def check_extra(extra: str, feature: str) -> None:
    """Say how to install an extra, unless it is there."""
    lacking = [name for name in _MODULES[extra] if find_spec(name) is None]
    if lacking:
        raise UserError(
            f"{feature} needs {' and '.join(lacking)}. Install cotscope with its `{extra}` extra, "
            f"as in `uv tool install '.[{extra}]'`, or in a checkout `uv sync --extra {extra}`."
        )
