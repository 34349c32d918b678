"""Read and write params.yaml."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.errors import UserError, at
from cotscope.files import atomically
from cotscope.params.fields import validate
from cotscope.params.sections import Params
from cotscope.params.yaml_files import read_yaml


def read_params(path: Path) -> Params:
    if not path.is_file():
        raise UserError(
            f"there is no {path.name} in {path.parent}. Go to a study, or make one with `cotscope init DIR`."
        )
    with at(path.name):
        return validate(Params, read_yaml(path))


def write_params(path: Path, params: Any) -> None:
    """What was loaded with `YAML().load` keeps its comments."""
    yaml = YAML()
    yaml.width = 1000
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    with atomically(path) as scratch:
        yaml.dump(params, scratch)
