"""Read params.yaml."""

from pathlib import Path

from cotscope.errors import UserError, at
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
