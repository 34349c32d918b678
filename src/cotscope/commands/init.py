"""Make a study from the pipeline that the wheel carries."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.commands.pipeline_files import pipeline_files, template
from cotscope.commands.trial import Settings, learn_if_reachable
from cotscope.errors import UserError, note
from cotscope.files import Layout, write_text
from cotscope.models.spending import default_cap
from cotscope.params.fields import validate
from cotscope.params.model import PINNED
from cotscope.params.sections import Params
from cotscope.store.weights import folder_of
from cotscope.study import Study, load_study, pin
from cotscope.study.params_file import write_params

# Providers retire their models, but pinned weights stay.
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_FILES = {
    ".gitignore": "__pycache__/\n/.cotscope/\n/.venv/\n/dvc_plots/\n*.partial\n",
    ".dvcignore": "__pycache__\n*.partial\n.DS_Store\n",
    ".gitattributes": "# DVC hashes these bytes, so git must not convert line ends.\n* -text\n",
    "README.md": (
        "# A cotscope study\n\nEdit `params.yaml`. `cotscope plan` shows what it will cost, `cotscope run` runs it, "
        "and `reports/index.html` has the results.\nCommit after a run, and that commit keeps its tables. "
        "Rows of your own, and all that holds their text, go into DVC's cache and not into git. "
        "`dvc push` saves them.\n"
    ),
}


def init_study(
    folder: Path,
    preset: str,
    model: str | None,
    base_url: str | None,
    api_key_env: str | None,
    quiet: bool = False,
    engine: str | None = None,
    effort: str | None = None,
    tries_the_model: bool = False,
) -> None:
    if not model and (base_url or api_key_env):
        raise UserError("--base-url and --api-key-env need --model: the name that the server knows the model by.")
    name = model or DEFAULT_MODEL
    settings = model_settings(name, base_url, api_key_env, preset == "quick", engine)
    set_effort(settings, effort)
    files = {"params.yaml": _params(preset, settings), **_FILES, **pipeline_files()}
    files |= template("custom/README.md", "custom/balance.py")
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a new folder.")
    tops = dict.fromkeys([*(Path(file).parts[0] for file in files), pin.FILE, ".dvc", "dvc.lock", "data", "reports"])
    taken = [top for top in tops if os.path.lexists(folder / top)]
    if taken:
        raise UserError(f"{folder} already has {taken[0]}, and init overwrites nothing. Name a new folder.")
    if not shutil.which("git"):
        raise UserError("a study is a git repository, but git is not installed.")
    for file, text in files.items():
        write_text(folder / file, text)
    pin.write_pin(folder)
    if tries_the_model and "engine" not in settings:
        _try_the_model(Layout(folder.resolve()))
    _track(folder)
    if quiet:
        return
    if not model and preset != "quick":
        note(f"No --model was given, so params.yaml names the small embedded one. The {preset} study wants a larger.")
    note(f"Made the {preset} study for {name}. Next:\n  cd {shlex.quote(str(folder))}\n  cotscope plan\n  cotscope run")


def _try_the_model(layout: Layout) -> None:
    params = YAML().load(layout.params)
    settings = Settings(params, next(iter(params["models"])), layout)
    settings.claim_limit()

    def saved() -> Study:
        if settings.changed:
            write_params(layout.params, params)
        return load_study(layout.root)

    learn_if_reachable(settings, saved)


def set_effort(settings: Any, effort: str | None) -> None:
    """A local model can only think or not, and needs room if it does."""
    if not effort:
        return
    if settings.get("engine", "openai") == "openai":
        settings["extra_body"] = {**settings.get("extra_body", {}), "reasoning_effort": effort.lower()}
    elif effort.lower() == "none":
        settings.pop("thinking", None)
    elif not settings.get("thinking"):
        settings.update(thinking=True, max_tokens=4096, context=8192)


def model_settings(
    name: str, base_url: str | None, api_key_env: str | None, short: bool, engine: str | None = None
) -> dict[str, Any]:
    """`short` says that the inputs are of a few elements."""
    settings: dict[str, Any] = {"name": name, "base_url": base_url, "api_key_env": api_key_env, "engine": engine}
    if engine == "openvino":
        # Models that a CPU can run follow a step template only with worked examples.
        settings |= {"examples": 2, "cover_steps": True, "max_tokens": 192 if short else 2048}
        folder = folder_of(name, Path())
        if folder:
            settings["name"] = str(folder.resolve())
    elif not base_url and name in PINNED:
        settings |= {"engine": "embedded", "examples": 6, "merge": True}
        settings |= {"max_tokens": 192} if short else {"context": 8192}
    elif not base_url and name.lower().endswith(".gguf"):
        settings |= {"name": str(Path(name).expanduser().resolve()), "engine": "embedded", "context": 8192}
    elif not base_url:
        # OpenAI's current models refuse max_tokens, and its older ones take either name.
        settings |= {"max_completion_tokens": 4096}
    return {key: value for key, value in settings.items() if value is not None}


def slug_of(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", Path(name).name.lower().removesuffix(".gguf")).strip("-")[:64] or "model"


def _params(preset: str, settings: dict[str, Any]) -> str:
    slug = slug_of(settings["name"])
    lines = [f"    {key}: {json.dumps(value)}" for key, value in settings.items()]
    key = slug if re.match(r"[a-z].*-", slug) else json.dumps(slug)
    text = (Path(__file__).parent / "presets" / f"{preset}.yaml").read_text(encoding="utf-8")
    text = text.replace("models: {}", "\n".join(["models:", f"  {key}:", *lines]))
    model = validate(Params, YAML(typ="safe").load(text)).models[slug]
    cap = default_cap(model, total=True)
    return text + "".join(f"  {key}: {amount}   # for all models and runs together\n" for key, amount in cap.items())


def _track(folder: Path) -> None:
    def call(*command: str) -> None:
        environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UserError(f"`{shlex.join(command)}` failed in {folder}: {done.stderr.strip()}")

    new = not (folder / ".git").exists()
    if new:
        call("git", "init", "--quiet")
    call(sys.executable, "-m", "dvc", "init", "--quiet")
    write_text(folder / ".dvc" / "config", "[core]\n    analytics = false\n    check_update = false\n")
    ours = [*_FILES, "params.yaml", "dvc.yaml", pin.FILE, ".dvc", "stages", "flows", "custom"]
    call("git", "add", *ours)
    try:
        if new:
            call("git", "commit", "--quiet", "--message", "Start a cotscope study")
    except UserError:
        note("The files are staged, but git could not commit them. Set user.name and user.email, and commit.")
