"""What a release has promised stays, under its name."""

import inspect
import typing

from pydantic import BaseModel

import roost
from tests.support import surface


def test_nothing_public_goes_or_comes_unrecorded():
    promised, present = surface.promised(), surface.present()
    gone, new = ("\n".join(sorted(lines)) for lines in (promised - present, present - promised))
    assert not gone, (
        "A release has promised these, and its users' programs would break without them. "
        f"Keep each, beside its new name if it has one:\n{gone}"
    )
    assert not new, (
        "These will be promises from the next release on. "
        f"If they should be public, run `.venv/bin/python scripts/surface`:\n{new}"
    )


def test_every_class_that_the_client_takes_or_gives_is_exported():
    with roost.Client("http://127.0.0.1:1", "unused") as client:
        reached = [roost.Client, *(type(value) for _, _, value in surface.attributes(client))]
    classes = set()
    for kind in reached:
        reached += kind if type(kind) is list else typing.get_args(kind)  # a Callable has a list of them
        if inspect.isclass(kind) and kind.__module__.startswith("roost.") and kind not in classes:
            classes.add(kind)
            if issubclass(kind, BaseModel):
                reached += (field.annotation for field in kind.model_fields.values())
            for _, function in surface.methods(kind):
                reached += inspect.get_annotations(function).values()
    assert roost.HostMount in classes
    missing = classes - set(surface.exported().values())
    assert not [each for each in missing if not typing.is_typeddict(each)]  # those only list keywords
