"""What the server keeps for E2B's API."""

from dataclasses import dataclass

from roost.api.e2b.keys import E2bKeys
from roost.api.e2b.lifecycle import Lifecycle
from roost.api.e2b.metrics import Metrics


@dataclass(frozen=True)
class E2b:
    keys: E2bKeys
    lifecycle: Lifecycle
    metrics: Metrics
