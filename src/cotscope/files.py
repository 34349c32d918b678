"""Where a study keeps things, and how a file is put there whole or not at all."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from cotscope.errors import UserError

CUSTOM, PRIVATE = "custom", ".cotscope"


@dataclass(frozen=True)
class Layout:
    """The paths in a study's folder."""

    root: Path

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def datasets(self) -> Path:
        return self.root / "data" / "datasets"

    @property
    def scores(self) -> Path:
        return self.root / "data" / "scores"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def private(self) -> Path:
        """What no checkout or experiment may remove. In a temporary experiment it is the parent repository's."""
        parent = Path(os.environ.get("DVC_ROOT") or self.root).resolve()
        temporary = self.root.resolve().is_relative_to(parent / ".dvc")
        return (parent if temporary else self.root.resolve()) / PRIVATE

    def record(self, model: str) -> Path:
        return self.root / "data" / "replies" / model

    def journal(self, model: str) -> Path:
        return self.private / "journal" / model


def find_study(start: Path | None = None) -> Layout:
    """The nearest folder with a params.yaml, from here upwards."""
    here = (start or Path.cwd()).resolve()
    return Layout(next((folder for folder in (here, *here.parents) if (folder / "params.yaml").exists()), here))


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it to `path` once it is written and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_in(path.parent)
    try:
        yield scratch
        settle(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Make the folder, or say why nothing can be kept there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
        hide_from_git(folder)
    except OSError as error:
        raise UserError(f"{folder} cannot be written to: {error.strerror}. Nothing was asked.") from None


def hide_from_git(folder: Path) -> None:
    """Where a folder lies in a `.cotscope`, have that ignore itself, since it holds users' text."""
    private = next((one for one in (folder, *folder.parents) if one.name == PRIVATE), None)
    if private and not (private / ".gitignore").exists():
        with suppress(OSError):
            write_text(private / ".gitignore", "*\n")


def ignore_in_git(folder: Path, paths: Iterable[str]) -> None:
    """Add these paths to the folder's .gitignore, and keep all that it holds already."""
    file = folder / ".gitignore"
    lines = file.read_text(encoding="utf-8", errors="replace").splitlines() if file.exists() else []
    if new := [f"/{path}" for path in dict.fromkeys(paths) if f"/{path}" not in lines]:
        with file.open("a", encoding="utf-8") as out:
            out.write("\n".join(["", *new, ""]))


def scratch_in(folder: Path) -> Path:
    return folder / f".{uuid4().hex}.partial"


def settle(scratch: Path, path: Path) -> None:
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    scratch.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(text.encode())


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def as_committed(folder: Path, name: str, revision: str = "HEAD") -> bytes | None:
    """A file's content in a git revision, or None if git does not have it."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "show", "--end-of-options", f"{revision}:./{name}"]
        return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return None
