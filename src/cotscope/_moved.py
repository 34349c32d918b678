"""Modules that a released task or pickle may name, under their old paths."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_BUILT_IN = """
    addition count cycle families modular_expression modular_sum multiplication odds_first parity reverse sort stack
    word_cycle word_parity
""".split()  # noqa: SIM905
# From the old path to the present one, both within cotscope.
_MOVED = {
    **{f"tasks.{name}": f"tasks.builtin.{name}" for name in _BUILT_IN},
    **{name: f"core.{name}" for name in ("extraction", "literals", "params", "replies", "values")},
    **{
        f"tasks.{name}": f"tasks.prompts.{name}" for name in ("derived", "examples", "prompter", "templates", "wording")
    },
    **{f"tasks.{name}": f"tasks.loading.{name}" for name in ("data_files", "described", "inputs")},
    "scoring.one_trace": "traces.one_reply",
    "tasks.trace": "traces.writing",
    "tasks.own": "tasks.loading.own_tasks",
}
MOVED = {f"cotscope.{old}": f"cotscope.{new}" for old, new in _MOVED.items()}


class OldPaths(MetaPathFinder, Loader):
    """Lets `import` find a module by its old path."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
