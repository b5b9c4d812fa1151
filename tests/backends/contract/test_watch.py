import posixpath

import pytest

import roost


@pytest.mark.core
def test_changes_show_whoever_makes_them(sandbox, sh):
    sh("mkdir src; touch src/old src/gone")
    with sandbox.files.watch() as changes:
        sandbox.files.write("src/old", "new content")
        sh("rm src/gone; mkdir -p 'src/新 folder/deep'; touch 'src/新 folder/deep/file'")
        expected = {("modified", "old"), ("deleted", "gone")}
        expected |= {("created", name) for name in ("新 folder", "deep", "file")}
        seen = set()
        while not expected <= seen:
            change = next(changes)
            seen.add((change.action, posixpath.basename(change.path)))
    assert seen - expected <= {("modified", "file")}


def test_a_folder_that_moves_is_followed(sandbox, sh):
    sh("mkdir a; touch a/file")
    with sandbox.files.watch() as changes:
        sh("mv a b")
        assert {next(changes).action for _ in range(4)} == {"created", "deleted"}
        sh("touch b/after")
        assert next(changes).path.endswith("/b/after")


def test_without_recursion_only_the_folder_itself_counts(sandbox, sh):
    sh("mkdir sub")
    with sandbox.files.watch(recursive=False) as changes:
        sh("touch sub/deep; touch top")
        assert next(changes).path.endswith("/top")


def test_a_burst_beyond_the_kernels_queue_loses_nothing(sandbox, sh):
    with sandbox.files.watch() as changes:
        sh("seq 9000 | xargs touch")
        created = set()
        while len(created) < 9000:
            created.add(next(changes).path)
    assert {posixpath.basename(path) for path in created} == set(map(str, range(1, 9001)))


@pytest.mark.slow
def test_a_folder_that_is_missing_or_goes_is_an_error(sandbox, sh):
    with pytest.raises(roost.PathNotFound), sandbox.files.watch("missing"):
        pass
    sh("mkdir brief")
    with sandbox.files.watch("brief") as changes:
        sh("rmdir brief")
        with pytest.raises(roost.PathNotFound, match="deleted or moved"):
            next(changes)
