"""The task of a log that names none. Only its prompts and their targets are known."""

from cotscope.kinds.base import TaskKind


class LoggedKind(TaskKind):
    def diagnose_options(self, spelling: str, inputs: str) -> list[str]:
        """None, since a bare prompt has no list to cut or to probe."""
        return []
