"""The devices that the host's specs offer, and which of them a workspace may have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from roost.backends.cdi import spec
from roost.backends.cdi.edits import Edits
from roost.config import Config
from roost.errors import Forbidden, InvalidRequest
from roost.schema.base import printable
from roost.schema.sandboxes import Device, DeviceListing


@dataclass(frozen=True)
class _Offer:
    file: Path
    common: spec.ContainerEdits
    own: spec.ContainerEdits


class Registry:
    """The specs as they are when it is made, which blocks. Drivers write theirs anew at any time."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._offers: dict[str, _Offer] = {}
        self._problems: list[str] = []
        for folder in dict.fromkeys(config.cdi_dirs):
            self._add(folder)

    def listing(self) -> DeviceListing:
        offered = [
            Device(name=name, spec=printable(str(offer.file)), allowed=self._allows(name))
            for name, offer in sorted(self._offers.items())
        ]
        return DeviceListing(offered=offered, problems=list(map(printable, self._problems)))

    def resolve(self, names: Sequence[str]) -> Edits:
        for name in names:
            if name not in self._offers:
                folders = ", ".join(map(str, self._config.cdi_dirs))
                offered = ", ".join(sorted(self._offers)) or "none"
                raise InvalidRequest(
                    f"there is no device {name!r}; the host offers {offered}",
                    hint="; ".join(
                        [f"devices are described by the CDI specs in {folders}", *self._problems[:5]]
                    ),
                )
            if not self._allows(name):
                allowed = ", ".join(self._config.allowed_devices) or "none yet"
                raise Forbidden(
                    f"the device {name} is not one of those allowed ({allowed})",
                    hint="add it to allowed_devices in roost.toml, or to ROOST_ALLOWED_DEVICES",
                )
        parts, seen = [], set()
        for offer in map(self._offers.__getitem__, names):
            parts += [offer.own] if offer.file in seen else [offer.common, offer.own]
            seen.add(offer.file)
        return Edits.of(names, parts)

    def _allows(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._config.allowed_devices)

    def _add(self, folder: Path) -> None:
        """It overrides earlier folders. Within one, a name that is given twice means nothing."""
        found: dict[str, list[_Offer]] = {}
        for name, offer in self._read(folder):
            found.setdefault(name, []).append(offer)
        for name, (offer, *rivals) in found.items():
            self._offers[name] = offer
            if rivals:
                del self._offers[name]
                self._problems.append(
                    f"{name} is left out, since {offer.file} and {rivals[0].file} both have it"
                )

    def _read(self, folder: Path) -> Iterator[tuple[str, _Offer]]:
        try:
            files = sorted(filter(spec.is_meant, folder.iterdir()))
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self._problems.append(f"{folder} cannot be read: {error.strerror}")
            return
        for file in files:
            try:
                read = spec.read(file)
            except spec.Broken as error:
                self._problems.append(f"{file} is left out: {error}")
                continue
            for device in read.devices:
                yield f"{read.kind}={device.name}", _Offer(file, read.container_edits, device.container_edits)


def listing(config: Config) -> DeviceListing:
    return Registry(config).listing()
