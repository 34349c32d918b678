"""`cotscope score`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cotscope.commands.printed import print_answers
from cotscope.errors import UserError, at, note, printable
from cotscope.files import ignore_in_git, write_text
from cotscope.kinds.loading import task_of
from cotscope.params.fields import validate
from cotscope.scoring.logs.agreement import scores_side_by_side
from cotscope.scoring.logs.grading import score_file
from cotscope.tasks import BUILT_IN
from cotscope.tasks.answer_format import AnswerFormat

# Lists what the last run wrote: only that may be replaced, and all of it is, so no stale table stays.
_MANIFEST = ".cotscope-score"
_DIFFERENCES = "differences.csv"
_WITHOUT_TEXT, _FOR_CHECK = (".csv", ".md", ".tex", ".png", ".pdf"), ("outcomes.parquet", "answers.json")


def score_replies(
    file: Path | Sequence[Path],
    out: Path,
    task_files: Sequence[Path | str],
    columns: Sequence[str] = (),
    answer: str | None = None,
    requests: Path | None = None,
    details: bool = False,
) -> None:
    own, files, paths = {}, {}, {}
    for given in map(str, task_files):
        spelling = given.lower() if given.lower() in BUILT_IN else given
        task = task_of(spelling)
        own[task.name], files[task.name] = task, spelling
    for column in columns:
        name, _, dotted = map(str.strip, column.partition("="))
        if not dotted:
            raise UserError(f'--column: write NAME=PATH, as in input=metadata.letters, not "{column}".')
        paths[name.lower()] = dotted
    with at("--answer"):
        answer_format = validate(AnswerFormat, {"regex": answer}) if answer else None
    if out.is_file():
        raise UserError(f"--out: {out} is a file. Name a folder.")
    with TemporaryDirectory() as scratch:
        made = Path(scratch)
        verdicts = score_file(
            file,
            made,
            own,
            columns=paths,
            answer=answer_format,
            requests=requests,
            files=files,
            out=out,
        )
        # Slow to import, and a file that is refused has no need of it.
        from cotscope.report import write_reports
        from cotscope.report.formats import write_csv

        write_reports(made, made, flat=True)
        differing = [one._asdict() for one in verdicts if one.differ]
        if differing:
            write_csv(made / _DIFFERENCES, differing)
        private = _with_text(made)
        _replace(made, out)
        ignore_in_git(out, private)
    print_answers(out / "answers.txt", details)
    for line in scores_side_by_side(verdicts, _DIFFERENCES):
        print(printable(line))
    note(f"The evidence is in {out / 'index.html'}, and the numbers are in cells.csv and items.parquet beside it.")


def _with_text(made: Path) -> list[str]:
    """The files that may hold the log's text. Tables, figures and what `check` needs are left for git."""
    names = sorted(path.name for path in made.iterdir() if path.suffix not in _WITHOUT_TEXT)
    return [name for name in [*names, _DIFFERENCES, "diagnosis.md"] if name not in _FOR_CHECK]


def _replace(made: Path, out: Path) -> None:
    manifest, names = out / _MANIFEST, sorted(path.name for path in made.iterdir())
    earlier = [Path(name).name for name in manifest.read_text(encoding="utf-8").split()] if manifest.exists() else []
    theirs = [name for name in names if (out / name).exists() and name not in earlier]
    if theirs:
        raise UserError(f"--out: {out} has a {theirs[0]} that `cotscope score` did not write. Name another folder.")
    for name in earlier:
        (out / name).unlink(missing_ok=True)
    write_text(manifest, "\n".join(names) + "\n")
    for name in names:
        shutil.move(made / name, out / name)
