"""Which files a command has written, so that it replaces those and no others."""

from pathlib import Path

from cotscope.files import Layout, check_writable, digest_of
from cotscope.store.keys import key_of


class Written:
    """The contents that one command has given one file. They are noted under `root`, as hashes."""

    def __init__(self, root: Path, file: Path, *command: str) -> None:
        self._file = file
        self._notes = Layout(root).private / "written" / key_of([file.name, *command])

    @property
    def may_replace(self) -> bool:
        """Whether the file is absent, or still as the command left it."""
        if not self._file.exists():
            return True
        return self._notes.is_file() and digest_of(self._file) in self._notes.read_text(encoding="ascii").split()

    def note(self, source: Path) -> None:
        """Call it before `source` takes the file's place, so that no kill can come between the two."""
        check_writable(self._notes.parent)
        with self._notes.open("a", encoding="ascii") as notes:
            notes.write(f"{digest_of(source)}\n")
