"""Print the answers that a report holds."""

import re
import shlex
from pathlib import Path

from cotscope.errors import printable

# The files of a study that a printed command names: a recipe, and perhaps its task's code.
_STUDY_FILE = re.compile(
    r"""(?:(?<=cotscope solve )|(?<=answers.jsonl --task ))'?(reports/recipes/.*?\.json|custom/.*\.py)'?"""
    r"""|(?<=load\(")reports/recipes/"""
)
_INTERVAL = re.compile(r"% right \(\d+ to \d+\)")


def print_answers(file: Path, details: bool, study: Path = Path()) -> None:
    """`study` is the way from the user's folder to the study's, so that a command runs as it is printed."""

    def from_here(found: re.Match[str]) -> str:
        return shlex.quote(str(study / found[1])) if found[1] else f"{(study / found[0]).as_posix()}/"

    lines = file.read_text(encoding="utf-8").split("\n")
    wanted = [line for line in lines if details or not line.startswith("\t")]
    shown = "\n".join(line.removeprefix("\t\t") for line in wanted).expandtabs(4)
    print(printable(_STUDY_FILE.sub(from_here, shown).rstrip("\n")), end="\n\n")
    if _INTERVAL.search(shown) and not details:
        print("Ranges in brackets are 95% intervals.")
