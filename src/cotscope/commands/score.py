"""`cotscope score`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from cotscope.errors import UserError, at, note
from cotscope.files import write_text
from cotscope.scoring.recorded import score_file
from cotscope.tasks.own import load_task

# Lists what the last run wrote: only that may be replaced, and all of it is, so no stale table stays.
_MANIFEST = ".cotscope-score"


def score_replies(file: Path, out: Path, task_files: list[Path]) -> None:
    own = {}
    for path in task_files:
        with at(str(path)):
            task = load_task(path)
        own[task.name] = task
    if out.is_file():
        raise UserError(f"--out: {out} is a file. Name a folder.")
    with TemporaryDirectory() as scratch:
        score_file(file, made := Path(scratch), own)
        # Slow to import, and a file that is refused has no need of it.
        from cotscope.report import write_reports

        write_reports(made, made, flat=True)
        _replace(made, out)
    note(f"Scored. Open {out / 'index.html'}; the numbers are in cells.csv and items.parquet beside it.")


def _replace(made: Path, out: Path) -> None:
    manifest, names = out / _MANIFEST, sorted(path.name for path in made.iterdir())
    earlier = [Path(name).name for name in manifest.read_text(encoding="utf-8").split()] if manifest.exists() else []
    if theirs := [name for name in names if (out / name).exists() and name not in earlier]:
        raise UserError(f"--out: {out} has a {theirs[0]} that `cotscope score` did not write. Name another folder.")
    for name in earlier:
        (out / name).unlink(missing_ok=True)
    write_text(manifest, "\n".join(names) + "\n")
    for name in names:
        shutil.move(made / name, out / name)
