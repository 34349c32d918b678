"""Find out why a language model fails a long step-by-step task, and what fixes it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotscope.extras import full_package

if TYPE_CHECKING:
    from cotscope.api import load_scores, run, solve
    from cotscope.errors import UserError
    from cotscope.params.model import Model
    from cotscope.parsing.extraction import extract
    from cotscope.scoring.one_reply import read_trace
    from cotscope.solver.compactor import Compactor
    from cotscope.solver.solution import Solution
    from cotscope.solver.solver import Solver
    from cotscope.tasks import Fold, Step, Task, Template
    from cotscope.tasks.puzzles import Puzzle

__all__ = [
    "Compactor",
    "Fold",
    "Model",
    "Puzzle",
    "Solution",
    "Solver",
    "Step",
    "Task",
    "Template",
    "UserError",
    "extract",
    "load_scores",
    "read_trace",
    "run",
    "solve",
]

_HOMES = {"extract": "parsing.extraction", "Model": "params.model", "UserError": "errors"}
_HOMES |= {"read_trace": "scoring.one_reply", "Solution": "solver.solution", "Solver": "solver.solver"}
_HOMES |= {"Compactor": "solver.compactor", "Puzzle": "tasks.puzzles"}
_HOMES |= dict.fromkeys(["Fold", "Step", "Task", "Template"], "tasks")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts at once.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with full_package(f"cotscope.{name}"):
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
