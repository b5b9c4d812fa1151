import pytest

from roost.catalog.assembly import Assembly
from roost.catalog.skills import MAX_DESCRIPTION, MAX_INSTRUCTIONS
from roost.catalog.sources import Source

PATH = ".agents/skills/menu/SKILL.md"
CLEAN = "---\nname: menu\ndescription: Plans the café's menu\n---\nNo nuts.\n\n---\nNone.\n"


def read(files, named=()):
    sources = [
        Source(path, data if isinstance(data, bytes) else data.encode()) for path, data in files.items()
    ]
    catalog = Assembly(sources, named, {}).catalog()
    return catalog.skills, [(each.level, each.line, each.message) for each in catalog.problems]


def with_keys(lines):
    return CLEAN.replace("menu\n---", f"menu\n{lines}\n---")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "\n" + CLEAN.replace("description:", "Description:"),
        CLEAN.replace(": Plans the ", ": >\n  Plans the\n  "),
        with_keys('license: MIT\nallowed-tools: Bash(git:*) Read\nmetadata: {version: "1"}\nauthor: me'),
    ],
)
def test_it_loads_as_people_save_it(saved):
    skills, problems = read({PATH: saved})
    menu = skills["menu"]
    assert (menu.description, menu.instructions, problems) == (
        "Plans the café's menu",
        "No nuts.\n\n---\nNone.",
        [],
    )


@pytest.mark.parametrize(
    ("saved", "line", "words", "description"),
    [
        (CLEAN.replace("Plans the", "Use when: a"), 3, "quotes", "Use when: a café's menu"),
        (with_keys("argument-hint: [day] [guests]"), 4, "quotes", "Plans the café's menu"),
        (CLEAN.replace("name: menu\n", ""), 2, "gives no name", "Plans the café's menu"),
        (CLEAN.replace("name: menu", "name: ../Menu"), 2, "lower case", "Plans the café's menu"),
        (CLEAN.replace("Plans", "x" * 2000), 3, "cut", "x" * MAX_DESCRIPTION),
        (CLEAN + "x" * MAX_INSTRUCTIONS, None, "first 40,000", "Plans the café's menu"),
    ],
    ids=range(6),
)
def test_what_bends_the_format_loads_with_a_warning(saved, line, words, description):
    skills, [(level, at, message)] = read({PATH: saved})
    assert (skills["menu"].description, level, at, words in message) == (description, "warning", line, True)


@pytest.mark.parametrize(
    ("saved", "line", "words"),
    [
        ("# Menu\n", 1, "must begin with"),
        ("---\nname: menu\n", 1, "not closed"),
        ("---\nname: menu\ndescription:\n---\n", 3, "no description"),
        ("---\nname: menu\ndescription: [a, b]\n---\n", 3, "description: Input should be a valid string"),
        ("---\njust words\n---\n", 2, "key: value"),
        (CLEAN.replace("name: menu", f"name: {'m' * 65}"), 2, "over 64"),
    ],
)
def test_a_broken_one_is_named_with_its_line_and_harms_no_other(saved, line, words):
    skills, [(level, at, message)] = read({".claude/skills/bad/SKILL.md": saved, PATH: CLEAN})
    assert (list(skills), level, at, words in message) == (["menu"], "error", line, True)


def test_the_first_folder_keeps_a_name_and_a_mere_copy_is_no_clash():
    folders = [".roost/skills", ".openharness/skills", ".agents/skills", ".claude/skills", "z", "a"]
    files = {f"{folder}/menu/SKILL.md": CLEAN + folder for folder in folders}
    for first in list(files):
        skills, problems = read(files, ["z/", "a/"])
        assert skills["menu"].path == first
        assert [each[2] for each in problems] == [f"menu is taken from {first} instead"] * (len(files) - 1)
        del files[first]
    assert read({PATH: CLEAN, ".claude/skills/menu/SKILL.md": CLEAN})[1] == []
