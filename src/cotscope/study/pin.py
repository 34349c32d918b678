"""The release of cotscope that a study is scored by, kept in its pyproject.toml."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import tomlkit
from tomlkit.exceptions import TOMLKitError

from cotscope.errors import UserError
from cotscope.files import write_text

FILE = "pyproject.toml"
_TEMPLATE = """\
# Pins the cotscope that scores this study. `uv run dvc repro` installs it; `cotscope pin` moves it.
[project]
name = "cotscope-study"
version = "0"
requires-python = ">=3.11"
dependencies = ["cotscope"]

[tool.cotscope]
release = ""
"""


class Pin(NamedTuple):
    """A release of cotscope, and the requirement that installs it."""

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
    commit = origin.get("vcs_info", {}).get("commit_id")
    if commit:
        return Pin(f"{package.version}+{commit}", f"cotscope @ git+{address}@{commit}")
    return Pin(package.version, f"cotscope @ {address}")


def write_pin(root: Path) -> Pin:
    """Extras, comments and all else in an existing file stay as they are."""
    pin, path = installed(), root / FILE
    document: Any = _read(path) if path.exists() else tomlkit.parse(_TEMPLATE)
    if _pinned(document) is None:
        raise UserError(f"{FILE} has no [tool.cotscope] release, so this is no study made by `cotscope init`.")
    document["tool"]["cotscope"]["release"] = pin.release
    requirements = document.get("project", {}).get("dependencies", [])
    for index, requirement in enumerate(requirements):
        ours = re.match(r"\s*cotscope(?![\w.-])\s*(\[.*?\])?", requirement)
        if ours:
            requirements[index] = pin.requirement.replace("cotscope", f"cotscope{ours[1] or ''}", 1)
    write_text(path, tomlkit.dumps(document))
    return pin


def check_pin(root: Path) -> None:
    if not (root / FILE).is_file():
        return
    document, release = _read(root / FILE), installed().release
    pinned = _pinned(document)
    if pinned in (None, release):
        return
    # A folder gives whichever release it holds now.
    folder = re.search(r"cotscope\S* @ file://([^\s\"']+)(?<!\.whl)[\"']", tomlkit.dumps(document))
    first = f"check that release out in {unquote(folder[1])} and " if folder else ""
    raise UserError(
        f"{FILE}: this study is pinned to cotscope {pinned}, but this is {release}. To use the pinned one, {first}run "
        "`uv run dvc repro`. To move the pin, run `cotscope pin`: the stages rerun, and stored replies are kept."
    )


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except (TOMLKitError, ValueError) as error:
        raise UserError(f"{FILE}: is not valid TOML: {error}.") from None


def _pinned(document: tomlkit.TOMLDocument) -> str | None:
    return document.get("tool", {}).get("cotscope", {}).get("release")
