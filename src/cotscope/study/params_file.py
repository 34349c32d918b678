"""Read params.yaml."""

from pathlib import Path

from cotscope.core.fields import validate
from cotscope.core.params import Params
from cotscope.core.yaml_files import read_yaml
from cotscope.errors import UserError, at


def read_params(path: Path) -> Params:
    if not path.is_file():
        raise UserError(
            f"there is no {path.name} in {path.parent}. Go to a study, or make one with `cotscope init DIR`."
        )
    with at(path.name):
        return validate(Params, read_yaml(path))
