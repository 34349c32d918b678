"""The files of the pipeline that every study has a copy of: `stages/`, `flows/` and `dvc.yaml`."""

import json
from difflib import unified_diff
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cotscope.errors import UserError, note
from cotscope.files import write_text

_PACKAGE = Path(__file__).parents[1]
_PRESETS = Path(__file__).parent / "presets"
_DVC = "dvc.yaml"
_STAGES = "datasets", "generate", "score", "report"
# What makes a stage ours. Where its outputs are kept is the user's choice.
_OF_A_STAGE = "cmd", "deps", "params"


def template(*patterns: str) -> dict[str, str]:
    """The text of each file by its path. A wheel carries them in a folder of its own, and a checkout at its top."""
    source = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
    paths = sorted(path for pattern in patterns for path in source.glob(pattern))
    return {path.relative_to(source).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def pipeline_files() -> dict[str, str]:
    return template("stages/*.py", "flows/*.py") | {_DVC: (_PRESETS / "dvc.template").read_text(encoding="utf-8")}


def fingerprint(name: str, text: str) -> str:
    """A file's line in `presets/shipped.txt`, which lists every version that a study may have a copy of."""
    if name == _DVC:
        stages = _stages_in(YAML(typ="safe").load(text))
        text = json.dumps({stage: [spec.get(key) for key in _OF_A_STAGE] for stage, spec in stages.items()})
    return f"{sha256(text.encode()).hexdigest()[:16]} {name}"


def refresh_pipeline(root: Path) -> None:
    """Bring a study's copies up to this release. One that the user has edited stays, and the change is shown."""
    shipped, ours = (_PRESETS / "shipped.txt").read_text(encoding="utf-8").splitlines(), pipeline_files()
    for name in sorted({*ours, *(line.split()[1] for line in shipped)}):
        path = root / name
        theirs = path.read_text(encoding="utf-8") if path.exists() else None
        try:
            wanted = _with_our_stages(theirs, ours[name]) if name == _DVC and theirs else ours.get(name)
            is_edited = theirs is not None and fingerprint(name, theirs) not in shipped
        except (YAMLError, AttributeError, KeyError, TypeError):
            raise UserError(f"{name} lacks one of the stages {', '.join(_STAGES)}, or is no valid YAML.") from None
        if theirs == wanted:
            continue
        if is_edited:
            _show_change(name, theirs or "", wanted)
        elif wanted is None:
            path.unlink()
            note(f"Removed {name}, which this release no longer uses.")
        else:
            write_text(path, wanted)
            note(f"Updated {name}.")


def _stages_in(pipeline: Any) -> dict[str, Any]:
    stages = pipeline["stages"]
    return {name: stages[name].get("do", stages[name]) for name in _STAGES}


def _with_our_stages(theirs: str, ours: str) -> str:
    """The user's dvc.yaml, with its own outputs, comments and further stages."""
    if fingerprint(_DVC, theirs) == fingerprint(_DVC, ours):
        return theirs
    yaml, text = YAML(), StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline, new = yaml.load(theirs), _stages_in(yaml.load(ours))
    for name, stage in _stages_in(pipeline).items():
        stage.update({key: new[name][key] for key in _OF_A_STAGE if key in new[name]})
    yaml.dump(pipeline, text)
    return text.getvalue()


def _show_change(name: str, theirs: str, wanted: str | None) -> None:
    if wanted is None:
        note(f"{name} has edits of yours, but this release no longer uses it. Move them into flows/generate.py.")
        return
    changes = unified_diff(theirs.splitlines(), wanted.splitlines(), "yours", "this release's", lineterm="")
    advice = "Of these differences from this release's, take over any that do not just undo your edits:"
    note("\n".join([f"{name} has edits of yours, so it stays. {advice}", *changes]))
