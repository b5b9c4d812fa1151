import pytest

from roost.schema.approvals import ApprovalPolicy
from roost.tools.policy import judge


def policy(default, *rules):
    keys = ("decision", "tool", "match")
    return ApprovalPolicy(default=default, rules=[dict(zip(keys, rule, strict=False)) for rule in rules])


CAUTIOUS = policy(
    "ask", ("allow", "exec", "git status"), ("allow", "exec", "ls *"), ("allow", "exec", "cat *")
)
TRUSTING = policy("allow", ("deny", "exec", "git push"), ("deny", "exec", "rm"))


def ruling(rules, command, **more):
    return judge(rules, "exec", {"command": command, **more}).ruling


@pytest.mark.parametrize(
    "command",
    ["git status", "git  'status'", "ls", "ls -l 'a b'", "git status && ls | cat -n", "ls # rm -rf src"],
)
def test_an_allow_rule_covers_what_is_plainly_its_own(command):
    assert ruling(CAUTIOUS, command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "git status; rm -rf src",
        "git status\nrm -rf src",
        "git status & rm -rf src",
        "git status $(rm -rf src)",
        "git status > src/main.py",
        "ls `rm -rf src`",
        'ls "$(rm -rf src)"',
        "ls <(rm -rf src)",
        "cat <<END\n$(rm -rf src)\nEND",
        "ls ${x:=$(rm -rf src)}",
        "ls $((a[$(rm -rf src)]))",
        "ls || rm -rf src",
        "PATH=. ls",
        "PATH=.; ls",
        "ls() { rm -rf src; }; ls",
        "./ls",
        "lsblk",
        "git status --porcelain",
        "git status\rrm -rf src",
        "ls a\\\n#; rm -rf src",
        "ls 'unclosed",
        "> src/main.py",
    ],
)
def test_and_nothing_that_rides_along(command):
    assert ruling(CAUTIOUS, command) == "ask"


def test_variables_could_make_any_command_another():
    assert ruling(CAUTIOUS, "ls", env={"BASH_ENV": "evil"}) == "ask"
    assert ruling(TRUSTING, "ls", env={"BASH_ENV": "evil"}) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git push origin main",
        "ls; /bin/rm a",
        "echo $(rm a)",
        "'r'm a",
        "if true; then rm a; fi",
        "A=1 rm a",
    ],
)
def test_a_deny_rule_is_found_anywhere_in_a_command(command):
    assert ruling(TRUSTING, command) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "bash -c 'rm a'",
        "eval rm a",
        "$tool a",
        "git -C . push",
        "git $verb",
        "xargs rm",
        "find -exec rm {} +",
        "/bin/r? a",
        "{rm,a}",
        "$'\\x72m' a",
        "env rm a",
        "echo 'unclosed",
    ],
)
def test_what_could_hide_from_one_does_not_pass(command):
    assert ruling(TRUSTING, command) != "allow"


@pytest.mark.parametrize(
    "command", ["git status", "echo rm", "pytest -q > log 2>&1", "cd src && make $TARGET"]
)
def test_the_rest_goes_by_the_default(command):
    assert ruling(TRUSTING, command) == "allow"


def test_the_more_specific_rule_decides_and_among_equals_the_stricter():
    rules = policy("deny", ("ask", "*"), ("allow", "write"), ("ask", "write", "src"), ("deny", "*", "*.env"))
    for path, expected in {
        "a.txt": "allow",
        "src/deep/a": "ask",
        "src/x.env": "deny",
        "srcs": "allow",
    }.items():
        assert judge(rules, "write", {}, [f"/workspace/{path}"]).ruling == expected
    assert judge(rules, "todo", {}).ruling == "ask"


def test_a_search_that_may_reach_a_guarded_file_asks():
    rules = policy("allow", ("deny", "*", "secrets/**"))
    assert [judge(rules, "grep", {}, [f"/workspace{path}"]).ruling for path in ("", "/src")] == [
        "ask",
        "allow",
    ]


def test_a_url_is_judged_by_its_real_host():
    rules = policy("ask", ("allow", "fetch", "https://docs.example/*"))
    assert judge(rules, "fetch", {"url": "HTTPS://Docs.Example:443"}).ruling == "allow"
    for url in ("https://docs.example@other.example/", "https://docs.example.other.example/"):
        assert judge(rules, "fetch", {"url": url}).ruling == "ask"


@pytest.mark.parametrize(
    ("match", "covered", "others"),
    [
        (
            "rm build/*",
            ["rm build/a.o", "rm build/*"],
            ["rm build/a src", "rm build/../src", "rm build/.{.,}/a"],
        ),
        ("python *.py", ["python a.py", "python 'a b.py'"], ["python -c pass a.py", "python '-cpass#.py'"]),
        ("pytest *", ["pytest", "pytest -q ../a"], ["'pytest x/../../bin/sh' -c ls"]),
        ("git * --dry-run", ["git push origin --dry-run"], ["git push 'a --dry-run'"]),
        ("git commit -m 'a b'", ['git commit -m "a b"'], ["git commit -m a b"]),
    ],
)
def test_an_allow_rule_goes_word_by_word(match, covered, others):
    rules = policy("ask", ("allow", "exec", match))
    assert [each for each in (*covered, *others) if ruling(rules, each) == "allow"] == covered


def test_what_allows_a_path_for_every_tool_allows_no_command_or_url():
    rules = policy("ask", ("allow", "*", "*.md"))
    assert judge(rules, "write", {}, ["/workspace/a.md"]).ruling == "allow"
    assert [ruling(rules, each) for each in ("rm -rf src a.md", "./a.md")] == ["ask", "ask"]
    assert judge(rules, "fetch", {"url": "https://other.md/a.md"}).ruling == "ask"
    assert judge(rules, "deploy", {"action": "a.md"}).ruling == "ask"


@pytest.mark.parametrize(
    ("match", "covered", "others"),
    [
        (
            "https://*.example/*",
            ["https://a.example/b?c"],
            ["https://other.test/.example/", "http://a.example"],
        ),
        (
            "docs.example",
            ["http://docs.example/a"],
            ["http://docs.example:81/", "http://a.test/docs.example"],
        ),
        ("http://localhost:*", ["http://localhost:81/a", "http://localhost"], ["http://localhost:1@a.test/"]),
        (
            "a.test/pub/*",
            ["http://a.test/pub/"],
            ["http://a.test/pub/../key", "http://a.test/pub/%2e%2e/key"],
        ),
    ],
)
def test_an_allow_rule_keeps_a_urls_parts_apart(match, covered, others):
    rules = policy("ask", ("allow", "fetch", match))
    allowed = [url for url in (*covered, *others) if judge(rules, "fetch", {"url": url}).ruling == "allow"]
    assert allowed == covered


@pytest.mark.parametrize("match", ["bad.test", "https://bad.test", "https://bad.test/admin", "*/admin*"])
def test_a_deny_rule_finds_a_url_however_it_is_spelt(match):
    rules = policy("allow", ("deny", "fetch", match))
    for url in ("BAD.test./admin", "\uff42ad.test/admin?a", "bad.test:8443/a/../%61dmin"):
        assert judge(rules, "fetch", {"url": f"https://{url}"}).ruling == "deny", url
    assert judge(rules, "fetch", {"url": "https://good.test/"}).ruling == "allow"


def test_a_rule_may_name_a_tool_as_open_agent_harness_does():
    assert ruling(policy("allow", ("deny", "Bash", "rm")), "rm a") == "deny"
    assert ruling(policy("allow", ("ask", "*"), ("allow", "Bash")), "rm a") == "allow"


@pytest.mark.parametrize("path", [".roost/hooks/a.yaml", ".OpenHarness/Actions/a/run.py", ".mcp.json"])
def test_declaring_a_command_is_no_freer_than_running_one(path):
    def writing(default, *rules):
        return judge(policy(default, ("allow", "write"), *rules), "write", {}, [f"/workspace/{path}"]).ruling

    assert [writing(default) for default in ("allow", "ask", "deny")] == ["allow", "ask", "deny"]
    assert writing("allow", ("deny", "exec", "rm")) == writing("ask", ("allow", "write", "**")) == "ask"
    assert writing("deny", ("allow", "write", path.split("/")[0])) == "allow"
