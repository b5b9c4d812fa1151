import gzip
from functools import partial

import pytest

from tests.support.origins import OFF_LIMITS, Website


@pytest.fixture
def fetch(server, workspace):
    return partial(server.tool, workspace, "fetch")


def test_a_page_comes_as_markdown_after_its_redirects(server, workspace, fetch, secure):
    html = b"<h1>Title</h1><script>hidden()</script><a href='/next'>more</a>"
    secure.pages = {
        "/old": (302, {"Location": "/new"}, b""),
        "/new": (200, {"Content-Type": "text/html"}, html),
    }
    text = fetch(url=f"{secure.url}/old")["text"]
    assert text.startswith(f"# Title\n\n[more]({secure.url}/next)")
    assert f"Redirected to {secure.url}/new" in text
    assert fetch(url=f"{secure.url}/new", raw=True)["text"] == html.decode()
    assert server.events(workspace, "network.connected")


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Type": "text/plain; charset=gbk"}, "你好".encode("gbk")),
        ({"Content-Type": "text/plain"}, "你好".encode("utf-16")),
        ({"Content-Type": "text/html"}, "<meta charset=gbk>你好".encode("gbk")),
        ({"Content-Encoding": "gzip"}, gzip.compress("你好".encode(), mtime=0)),
    ],
)
def test_any_encoding_reads_the_same(fetch, website, headers, body):
    website.pages["/"] = 200, headers, body
    assert fetch(url=website.url)["text"] == "你好"


def test_a_long_text_says_how_to_go_on(fetch, website):
    (website.folder / "long.txt").write_text("a" * 100_000 + "END")
    assert "Go on with offset=" in fetch(url=f"{website.url}/long.txt")["text"]
    assert fetch(url=f"{website.url}/long.txt", offset=99_999)["text"] == "aEND"


def test_a_redirect_is_judged_like_any_request(fetch, website):
    with Website(website.folder, OFF_LIMITS) as forbidden:
        website.pages["/"] = 302, {"Location": f"{forbidden.url}/hello.txt"}, b""
        result = fetch(url=website.url)
    assert not result["ok"]
    assert "is a loopback address" in result["text"]
    assert forbidden.heard == []


def test_the_workspaces_rules_apply(server, workspace, fetch, secure):
    server.change(workspace, network={"mode": "none"})
    assert "has no network" in fetch(url=secure.url)["text"]
    assert secure.heard == []


def test_what_is_no_text_or_no_url_is_explained(fetch, website):
    (website.folder / "blob").write_bytes(bytes(100))
    for url, words in {
        f"{website.url}/blob": "not text",
        f"{website.url}/missing": "Status 404",
        "file:///etc/passwd": "not an http or https URL",
    }.items():
        result = fetch(url=url)
        assert not result["ok"]
        assert words in result["text"]
