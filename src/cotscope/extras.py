"""The packages that only some features need: those of an extra, and those that `cotscope-solver` leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def full_package(feature: str) -> Iterator[None]:
    """Say how to install the whole of cotscope if a package is missing inside."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"{feature} needs {error.name}, which comes with the full package and not with cotscope-solver. Uninstall "
            "cotscope-solver, and install cotscope: `pip install .` in a clone, or from its wheel or git URL."
        ) from None
