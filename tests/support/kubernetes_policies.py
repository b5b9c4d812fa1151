#!/usr/bin/python3
"""A CNI plugin that stands in for a policy engine, which the test node lacks.

It knows one case: a Pod loses its network if, as it starts, a NetworkPolicy without rules selects it by
`matchLabels` for both directions. It does nothing in a namespace with the label `policies=off`.
"""

import json
import os
import ssl
import subprocess
import sys
from urllib.request import Request, urlopen


def is_cut_off(settings, namespace, pod):
    def get(path):
        request = Request(settings["api"] + path, headers={"Authorization": f"Bearer {settings['token']}"})
        return json.load(urlopen(request, context=ssl.create_default_context(cafile=settings["ca"])))

    if get(f"/api/v1/namespaces/{namespace}")["metadata"]["labels"].get("policies") == "off":
        return False
    labels = get(f"/api/v1/namespaces/{namespace}/pods/{pod}")["metadata"].get("labels", {})
    policies = get(f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies")["items"]
    selecting = [
        each["spec"]
        for each in policies
        if each["spec"]["podSelector"].get("matchLabels", {}).items() <= labels.items()
    ]
    directions = {direction for each in selecting for direction in each["policyTypes"]}
    return len(directions) == 2 and not any(each.keys() & {"ingress", "egress"} for each in selecting)


def main():
    settings = json.load(sys.stdin)
    if os.environ["CNI_COMMAND"] == "ADD":
        about = dict(each.split("=", 1) for each in os.environ["CNI_ARGS"].split(";"))
        if is_cut_off(settings, about["K8S_POD_NAMESPACE"], about["K8S_POD_NAME"]):
            inside = ["nsenter", f"--net={os.environ['CNI_NETNS']}"]
            subprocess.run([*inside, "ip", "route", "flush", "dev", os.environ["CNI_IFNAME"]], check=True)
        json.dump(settings["prevResult"], sys.stdout)


if __name__ == "__main__":
    main()
