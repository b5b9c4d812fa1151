"""The gauges of each role. A process has only those of its own."""

from typing import TYPE_CHECKING

from roost import metrics
from roost.api.services import Services

if TYPE_CHECKING:
    from roost.cluster.controller import Duty
    from roost.cluster.fleet import Fleet
    from roost.cluster.holdings import Holdings


def of_sandboxes(services: Services) -> None:
    roster, max_active = services.worker.roster, services.config.max_active
    metrics.gauge("sandboxes", "Sandboxes that live.", lambda: len(roster.lives))
    metrics.gauge("spares", "Spare sandboxes that are ready.", lambda: services.worker.spares.ready)
    metrics.gauge("sandboxes_max", "The setting max_active.", lambda: max_active)
    metrics.gauge(
        "worker_load",
        "Sandboxes that live or wait for room, over max_active.",
        lambda: roster.demand / max_active,
    )
    metrics.gauge("runs", "Runs that are queued or under way.", lambda: services.engine.unfinished)


def of_leases(holdings: "Holdings") -> None:
    metrics.gauge("leases", "Leases that this worker holds.", lambda: len(holdings.all))


def of_the_fleet(fleet: "Fleet", duty: "Duty") -> None:
    def by_state() -> dict[str, int]:
        states = [each.state for each in fleet.members]
        return {state: states.count(state) for state in ("ready", "draining", "drained")}

    metrics.gauges("workers", "Workers in their term.", "state", by_state)
    metrics.gauge("controller", "1 if this server is the controller.", lambda: duty.is_held)
