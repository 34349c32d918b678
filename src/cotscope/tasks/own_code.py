"""Run a file of the user's own, and blame its faults on their line."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from inspect import signature
from pathlib import Path
from types import ModuleType

from cotscope.errors import UserError, unknown


def load_module(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError("there is no such file.")
    return _run(path.resolve(), path.read_bytes())


def load_policy(path: Path, name: str) -> Callable[..., object]:
    module = load_module(path)
    own = [
        key
        for key, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", "") == module.__name__
    ]
    function = getattr(module, name, None)
    if not callable(function):
        raise UserError(unknown("function", name, own))
    try:
        signature(function).bind([], None)
    except TypeError:
        raise UserError(f"must take two arguments, as `async def {name}(messages, ask)` does.") from None
    return function


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"cotscope_task_{sha256(bytes(path) + source).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with blaming(module.__file__):
        exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def blaming(file: str | None) -> Iterator[None]:
    """Turn an exception in the user's code into a message that gives the line."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        words = ", ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
        raise UserError(words, at=f"line {lines[-1]}" if lines else None) from None


def source_of(task: object) -> str | None:
    return getattr(sys.modules.get(type(task).__module__), "__file__", None)
