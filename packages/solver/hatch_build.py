"""Puts the repository's source and licence into this distribution. A symbolic link would not survive on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        # An unpacked sdist has its own copy.
        root = here if (here / "src").is_dir() else here.parents[1]
        package = "src/cotscope" if self.target_name == "sdist" else "cotscope"
        licence = "LICENSE" if self.target_name == "sdist" else "cotscope/LICENSE"
        build_data["force_include"] |= {str(root / "src/cotscope"): package, str(root / "LICENSE"): licence}
