"""The file that `--spec` names."""

import json
from pathlib import Path

from pydantic import ValidationError
from typer import BadParameter

from roost.client import local
from roost.schema.base import explain
from roost.schema.spec import Spec


def read_spec(file: Path) -> Spec:
    import yaml  # slow, and few commands need it

    with local.errors(file):
        data = file.read_bytes()
    try:
        return Spec.model_validate(json.loads(data) if file.suffix == ".json" else yaml.safe_load(data))
    except ValidationError as error:
        raise BadParameter(explain(error.errors()), param_hint="--spec") from error
    except (ValueError, yaml.YAMLError) as error:
        raise BadParameter(" ".join(str(error).split()), param_hint="--spec") from error
