"""The release of cotscope that a study is scored by, kept in its pyproject.toml."""

import json
import re
import tomllib
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from cotscope.errors import UserError
from cotscope.files import write_text

FILE = "pyproject.toml"
_TEMPLATE = """\
# Pins the cotscope that scores this study. `uv run dvc repro` installs it; `cotscope pin` moves it.
[project]
name = "cotscope-study"
version = "0"
requires-python = ">=3.11"
dependencies = [{requirement}]

[tool.cotscope]
release = {release}
"""


class Pin(NamedTuple):
    release: str
    requirement: str


def installed() -> Pin:
    """This very cotscope, and where it came from."""
    package = distribution("cotscope")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if not origin:
        return Pin(package.version, f"cotscope=={package.version}")
    url = urlsplit(origin["url"])
    if url.scheme in ("http", "https"):
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
    address = origin["url"] if url.scheme == "file" else url.geturl()
    if commit := origin.get("vcs_info", {}).get("commit_id"):
        return Pin(f"{package.version}+{commit}", f"cotscope @ git+{address}@{commit}")
    return Pin(package.version, f"cotscope @ {address}")


def write_pin(root: Path) -> Pin:
    """Other lines of an existing file stay as they are."""
    pin, path = installed(), root / FILE
    requirement, release = json.dumps(pin.requirement), json.dumps(pin.release)
    if not path.exists():
        write_text(path, _TEMPLATE.format(requirement=requirement, release=release))
    elif _pinned(path) is None:
        raise UserError(f"{FILE} has no [tool.cotscope] release, so this is no study made by `cotscope init`.")
    else:
        text = re.sub(r'"cotscope(?: @ |==)[^"]*"', lambda _: requirement, path.read_text(encoding="utf-8"))
        write_text(path, re.sub(r"(?m)(?<=^release = ).*$", lambda _: release, text))
    return pin


def check_pin(root: Path) -> None:
    pinned = _pinned(root / FILE) if (root / FILE).is_file() else None
    if pinned is not None and pinned != (release := installed().release):
        raise UserError(
            f"{FILE}: this study is pinned to cotscope {pinned}, but this is {release}. Run `uv run dvc repro` to "
            "use the pinned one, or `cotscope pin` to move the pin (the stages rerun, and stored replies are kept)."
        )


def _pinned(path: Path) -> str | None:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("cotscope", {}).get("release")
    except ValueError as error:
        raise UserError(f"{FILE}: is not valid TOML: {error}.") from None
