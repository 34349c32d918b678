"""A model's safetensors in OpenVINO's format, converted once and kept in the cache."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from filelock import FileLock
from rich.console import Console

from cotscope.errors import UserError, note
from cotscope.models.server_process import cause_of_end
from cotscope.params.model import OPENVINO_PRECISION
from cotscope.store.weights import cache_folder, fetch

NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_CONVERTER = Path(__file__).with_name("converter.txt")
# The converter's peak memory over the size of the safetensors, as measured on SmolLM3-3B.
_MEMORY_FACTOR = 1.6


def converted(name: str, revision: str, root: Path) -> Path:
    """The folder with this revision of the model in OpenVINO's format."""
    short = revision.rpartition(":")[2][:12]
    folder = cache_folder() / f"{Path(name).name}-{short}-openvino-{OPENVINO_PRECISION}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            note(f"Fetching {name} and converting it to {folder}. This happens once, and takes some minutes.")
            # All that the small files show is refused before any tensor is fetched.
            for tensors in (False, True):
                source = fetch(name, revision, root, tensors)
                _check(name, source, tensors)
            _export(name, source.resolve(), folder.resolve())
    return folder


def check_memory(needed: float, what: str) -> None:
    free = psutil.virtual_memory().available
    if needed > free:
        raise UserError(
            f"{what} takes about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free. "
            "Name a smaller model, or serve this one elsewhere and set base_url."
        )


def _check(name: str, source: Path, tensors: bool) -> None:
    has_template = (source / "chat_template.jinja").exists() or "chat_template" in _read(
        source, "tokenizer_config.json"
    )
    if not has_template:
        raise UserError(f"{name} has no chat template, so it is no chat model. Name one that is tuned to chat.")
    if "vision_config" in _read(source, "config.json"):
        raise UserError(
            f"{name} is a model for images and text, which OpenVINO does not export for text alone. "
            "Name a model for text, or serve this one elsewhere and set base_url."
        )
    present = sum(path.stat().st_size for path in source.glob("model*.safetensors"))
    if tensors and not present:
        raise UserError(f"{name} has no weights as safetensors, and other formats can hold code. Name another model.")
    listed = _read(source, "model.safetensors.index.json").get("metadata", {}).get("total_size", 0)
    check_memory(_MEMORY_FACTOR * max(listed, present), f"converting {name}")


def _read(source: Path, name: str) -> dict[str, Any]:
    """One of the model's JSON files, which is empty if the model has none."""
    try:
        return json.loads((source / name).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UserError(f"{source / name} is no JSON ({error}).") from None


def _export(name: str, source: Path, folder: Path) -> None:
    from uv import find_uv_bin

    converter = [find_uv_bin(), "tool", "run", "--python", sys.executable, "--overrides", _CONVERTER.name]
    converter += ["--from", "optimum", "--with", "optimum-intel"]
    export = ["optimum-cli", "export", "openvino", "--model", str(source), "--task", "text-generation-with-past"]
    export += ["--weight-format", OPENVINO_PRECISION]
    # What a killed conversion left behind is as large as the model.
    for left in folder.parent.glob(f"{folder.name}-*.partial"):
        shutil.rmtree(left, ignore_errors=True)
    with TemporaryDirectory(".partial", f"{folder.name}-", folder.parent) as scratch:
        # uv takes a space in this file's path for the end of the path.
        shutil.copy(_CONVERTER, scratch)
        _run([*converter, "python", "--version"], scratch, "Installing the converter")
        _run([*converter, *export, "model"], scratch, f"Converting {name}")
        Path(scratch, "model").rename(folder)


def _run(command: list[str], folder: str, doing: str) -> None:
    """Show that a step goes on, and its own words only if it fails."""
    note(f"{doing}…")
    with (
        Console(stderr=True).status(""),
        subprocess.Popen(
            [sys.executable, "-m", "cotscope.models.openvino.tether", *command],
            cwd=folder,
            env=os.environ | NO_TELEMETRY,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process,
    ):
        log = "".join(process.stderr or ())
        status = process.wait()
    if status:
        raise UserError(
            f"{doing} failed ({cause_of_end(status, log)}). "
            "A model that OpenVINO cannot take can be served by another program and named with base_url."
        )
