"""What the models of E2B's messages share."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from roost.schema.base import Model


def _spelt(name: str) -> str:
    camel = to_camel(name)
    return camel[:-2] + camel[-2:].upper() if camel.endswith(("Id", "Mb")) else camel


class Wire(Model):
    """Of the control plane: `sandbox_id` is `sandboxID`. What a newer SDK adds is ignored."""

    model_config = ConfigDict(
        alias_generator=_spelt, validate_by_name=True, serialize_by_alias=True, defer_build=False
    )
