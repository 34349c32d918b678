"""Modules of release 0.1.0 that tasks and pickles may name, under their old paths."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_TASKS = """
    addition count cycle families modular_expression modular_sum multiplication odds_first parity reverse sort stack
    word_cycle word_parity
""".split()  # noqa: SIM905
MOVED = {f"cotscope.tasks.{name}": f"cotscope.tasks.builtin.{name}" for name in _TASKS} | {
    f"cotscope.{name}": f"cotscope.core.{name}" for name in ("extraction", "literals", "params", "replies", "values")
}


class OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
