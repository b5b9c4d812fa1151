from dataclasses import replace

import pytest

from roost.backends.jails.diagnosis import HostFacts, diagnose

PLAIN = HostFacts(
    root=False, in_container=False, apparmor_restricts=False, user_namespaces_off=None, wsl1=False
)


@pytest.mark.parametrize(
    ("facts", "cause", "fix"),
    [
        ({"apparmor_restricts": True}, "AppArmor", "deploy/apparmor/bwrap"),
        ({"apparmor_restricts": True, "in_container": True}, "container", "seccomp=unconfined"),
        ({"user_namespaces_off": "user.max_user_namespaces"}, "user namespaces", "sysctl user.max_user"),
        ({"wsl1": True}, "WSL 1", "--set-version"),
        ({"apparmor_restricts": True, "root": True}, "cannot start", "--backend host"),
    ],
)
def test_a_failure_is_given_its_likely_cause_and_narrowest_fix(facts, cause, fix):
    check = diagnose("bwrap: no", replace(PLAIN, **facts))
    assert check.status == "failed"
    assert cause in check.detail
    assert "bwrap: no" in check.detail
    assert fix in check.fix
