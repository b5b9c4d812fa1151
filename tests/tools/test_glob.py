from functools import partial

import pytest

from roost.guest.globs import Glob
from roost.tools.glob import MAX_PATHS
from roost.tools.tool import MAX_TEXT

TREE = """
mkdir -p src/ui .github .git node_modules/left/dist 'app/[id]' empty/inside
touch a.py .env debug.log src/b.py src/trace.log src/ui/c.ts src/ui/d.tsx .github/ci.yml .git/config
touch node_modules/left/e.py node_modules/left/dist/f.js 'app/[id]/page.tsx' src/made.py
printf 'node_modules/\\n*.log\\n/src/made.py\\n' > .gitignore
"""


@pytest.fixture
def glob(server, workspace):
    return partial(server.tool, workspace, "glob")


@pytest.fixture
def tree(server, workspace):
    server.sh(workspace, TREE)


@pytest.mark.usefixtures("tree")
def test_patterns_mean_what_the_description_says(glob):
    expected = {
        "*.py": ["a.py", "src/b.py"],
        "**/*.py": ["a.py", "src/b.py"],
        "./*": [".env", ".gitignore", "a.py"],
        "*/*.py": ["src/b.py"],
        "/workspace/src/*.py": ["src/b.py"],
        "src/**/*.{ts,tsx}": ["src/ui/c.ts", "src/ui/d.tsx"],
        "{src/ui,.github}/c*": [".github/ci.yml", "src/ui/c.ts"],
        "src/ui/": ["src/ui/c.ts", "src/ui/d.tsx"],
        "[^a].p?": ["src/b.py"],
        "app/[id]/*": ["app/[id]/page.tsx"],
        "config": [],
        "*.PY": [],
        "missing/*": [],
    }
    assert {pattern: glob(pattern=pattern)["data"]["paths"] for pattern in expected} == expected
    assert glob(pattern="*", path="src")["data"]["paths"] == ["src/b.py", "src/ui/c.ts", "src/ui/d.tsx"]


@pytest.mark.usefixtures("tree")
def test_what_is_ignored_is_named_and_can_be_asked_for(glob):
    result = glob(pattern="*.py")
    assert result["data"]["skipped"] == [
        {"reason": "ignored", "count": 2, "examples": ["node_modules/", "src/made.py"]}
    ]
    assert "node_modules/, src/made.py" in result["text"]
    assert glob(pattern="*.py", path="node_modules")["data"]["paths"] == ["node_modules/left/e.py"]
    assert glob(pattern="./*.py")["data"]["skipped"] == []

    logs = glob(pattern="*.log")
    assert logs["data"]["paths"] == ["debug.log", "src/trace.log"]
    assert "Only ignored files fit" in logs["text"]


def test_symlinks_pipes_and_closed_folders_are_reported(server, workspace, glob):
    server.sh(workspace, "touch a; ln -s . loop; mkfifo pipe; mkdir closed; touch closed/b; chmod 0 closed")
    data = glob(pattern="*")["data"]
    assert data["paths"] == ["a"]
    skipped = {each["reason"]: each["examples"] for each in data["skipped"]}
    assert skipped == {"symlink": ["loop"], "special": ["pipe"], "unreadable": ["closed/"]}


@pytest.mark.parametrize("stem", ["f", "f" * 200], ids=["many", "long"])
def test_a_long_list_is_cut_and_counted(server, workspace, glob, stem):
    server.sh(workspace, f"seq -f '{stem}%g' {MAX_PATHS + 200} | xargs touch")
    result = glob(pattern="*")
    assert result["data"]["truncated"]
    assert f"The first {len(result['data']['paths']):,} of 1,200 files" in result["text"]
    assert len(result["text"]) < MAX_TEXT


def test_a_name_that_would_mislead_is_quoted_and_one_in_gbk_can_be_used(server, workspace, glob):
    server.sh(workspace, r"""touch $'two\nlines'; echo found > $'\xd6\xd0.txt'""")
    assert glob(pattern="two*")["text"] == r'"two\nlines"'
    [name] = glob(pattern="*.txt")["data"]["paths"]
    assert server.tool(workspace, "read", path=name)["data"]["lines"] == ["found"]


@pytest.mark.usefixtures("tree")
def test_a_bad_place_or_pattern_is_explained(glob):
    assert "/workspace/src exists" in glob(pattern="*", path="SRC")["text"]
    assert "not a folder" in glob(pattern="*", path="a.py")["text"]
    assert "climbs out" in glob(pattern="../*")["text"]
    assert "too many alternatives" in glob(pattern="{a,b}" * 30)["text"]


def test_no_pattern_backtracks_without_end():
    assert not Glob("*a" * 40 + "b").matches("a" * 200)
    assert not Glob("**/a/" * 30 + "b/*").matches("a/" * 100 + "c")
