"""A process's /metrics, as Prometheus reads it."""

import httpx2
from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, process):
        response = httpx2.get(f"{process.url}/metrics", trust_env=False, timeout=60)
        assert response.status_code == 200, response.text
        self.text = response.text
        self._samples = [
            each for family in text_string_to_metric_families(self.text) for each in family.samples
        ]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels."""
        fitting = (each for each in self._samples if labels.items() <= each.labels.items())
        return sum(each.value for each in fitting if each.name == f"roost_{name}")
