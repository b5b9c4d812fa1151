import base64
import hmac
import json
from http.server import BaseHTTPRequestHandler

import pytest

from roost import Client, Forbidden, InvalidRequest, NotFound, TooLarge
from tests.support import probe
from tests.support.chat import Chat
from tests.support.model import call
from tests.support.origins import Listening
from tests.support.tokens import issue
from tests.support.waiting import wait_for

HANDBOOK = "# Travel\n\nTrains are booked by the office.\n\n## Refunds\n\nA refund takes eleven days.\n"
CHINESE = "员工出差前需要经理批准。报销单据应在三十天内提交给财务部门，退款将在下个月到账。"


def pdf(*pages):
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        drawn = f"BT /F 12 Tf ({text}) Tj ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Resources{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return (
        f"{body}{table}trailer<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF".encode()
    )


@pytest.fixture(scope="module")
def installed(host):
    host.call("POST", "/plugins", json={"source": "knowledge", "settings": probe.offline()})
    yield
    host.call("DELETE", "/plugins/knowledge")


@pytest.fixture
def workspace(host, installed):
    return probe.binding(host, "knowledge")


@pytest.fixture
def knowledge(workspace, client):
    return client.workspace(workspace).knowledge


def found(knowledge, query):
    return [each.citation for each in knowledge.search(query)]


def test_a_run_answers_from_an_ingested_document(host, workspace, knowledge, model):
    knowledge.ingest("handbook.md", HANDBOOK)
    model.script(call("search_knowledge", query="How long do refunds take?"), "Eleven days.")
    chat = Chat(host, workspace, scope="run")
    assert chat.ask("How long does a refund take?")["output"] == "Eleven days."
    assert chat.told() == ["[1] handbook.md, Refunds\n## Refunds\n\nA refund takes eleven days."]


def test_it_reads_pdf_and_the_usual_encodings_and_refuses_what_has_no_text(knowledge):
    knowledge.ingest("report.pdf", pdf("Nothing here", "The turbine failed twice"))
    assert found(knowledge, "turbines") == ["report.pdf, page 2"]
    texts = {
        "gbk": CHINESE,
        "utf-16": CHINESE,
        "utf-8-sig": CHINESE,
        "cp1252": "Le café coûte très cher à Genève.",
    }
    for encoding, text in texts.items():
        knowledge.ingest(encoding, text.encode(encoding))
    for query in ("退款", "报销", "怎么提交报销单据？", "账"):
        assert [each.text for each in knowledge.search(query)] == [CHINESE] * 3
    assert found(knowledge, "款退") == []
    assert found(knowledge, "geneve") == ["cp1252"]
    for content, cause in [
        (pdf(""), "no text"),
        (b"", "no text"),
        (b"%PDF-1.4", "PDF"),
        (bytes(range(256)), "neither"),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            knowledge.ingest("report.pdf", content)
    assert found(knowledge, "turbine") == ["report.pdf, page 2"]


def test_a_document_may_be_larger_than_a_json_body_but_not_any_size(knowledge):
    assert knowledge.ingest("padded", " " * 17 * 2**20 + "needle").size > 2**24
    with pytest.raises(TooLarge, match="32 MiB"):
        knowledge.ingest("padded", b" " * (2**25 + 1))
    assert found(knowledge, "needle") == ["padded"]


def test_a_query_is_text_and_never_syntax(knowledge):
    knowledge.ingest("handbook.md", HANDBOOK)
    for query in ('"eleven', "NOT eleven", "words:x eleven", "eleven AND (", "NEAR( eleven* -", "\0eleven"):
        assert found(knowledge, query) == ["handbook.md, Refunds"]
    assert found(knowledge, '" * ()') == found(knowledge, " ") == []


def test_punctuation_colours_and_code_hide_no_word_and_make_no_heading(knowledge):
    knowledge.ingest("notes.md", "# Setup\n~~~sh\n# comment\n~~~\nA \x1b[32mrefund\x1b[0m for 10.0.0.1")
    for query in ("refund", "refund's", "travel/refund", "travel，refund", "travel、refund", "10.0.0.1"):
        assert found(knowledge, query) == ["notes.md, Setup"]
    assert found(knowledge, "10.0.0.2") == []


def test_documents_are_replaced_listed_and_deleted(host, workspace, knowledge):
    for source, text in [("a", "old words"), ("a", "new words"), ("b/ü?.txt", "filler " * 1000 + "needle")]:
        knowledge.ingest(source, text)
    assert (found(knowledge, "old"), found(knowledge, "new")) == ([], ["a"])
    assert len(knowledge.search("needle")[0].text) <= 1200
    first = host.call("GET", f"/workspaces/{workspace}/knowledge", params={"limit": 1})
    rest = host.call("GET", f"/workspaces/{workspace}/knowledge", params={"cursor": first["next_cursor"]})
    assert [each["source"] for each in first["items"] + rest["items"]] == ["a", "b/ü?.txt"]
    knowledge.delete("b/ü?.txt")
    assert found(knowledge, "needle") == []
    with pytest.raises(NotFound):
        knowledge.delete("b/ü?.txt")


def test_knowledge_is_private_unless_the_admin_shares_it_and_goes_with_its_workspace(
    host, client, workspace, knowledge
):
    other = client.workspace(probe.binding(host, "knowledge")).knowledge
    knowledge.ingest("common", "a walrus", shared=True)
    with Client(host.url, issue(host, "read", "write", workspaces=[workspace])["token"]) as scoped:
        scoped.workspace(workspace).knowledge.ingest("private", "a walrus")
        with pytest.raises(Forbidden):
            scoped.workspace(workspace).knowledge.ingest("private", "a walrus", shared=True)
    assert (found(other, "walrus"), list(other.list())) == (["common"], [])
    with pytest.raises(NotFound):
        other.delete("common")
    with pytest.raises(NotFound, match="binds no knowledge base"):
        client.workspace(host.create()).knowledge.search("walrus")

    client.workspace(workspace).delete()
    wait_for(lambda: found(other, "walrus") == [], "the plugin to forget")


class Receiver(BaseHTTPRequestHandler):
    """It fails the first time."""

    def do_POST(self):
        self.server.heard.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(503 if len(self.server.heard) == 1 else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_the_webhook_signs_each_notification_and_retries_a_failed_one(host, client, model):
    assert client.plugins.install("webhook", settings=probe.offline()).state == "unconfigured"
    chat, key = Chat(host, probe.binding(host, "webhook")), bytes(range(32))
    model.script("All done.")
    run = chat.ask("go")
    with Listening(Receiver) as receiver:
        config = {"url": f"http://{receiver.place}/", "secret": f"whsec_{base64.b64encode(key).decode()}"}
        client.plugins.update(
            "webhook", config=config, settings={"network": {"mode": "allowlist", "allow": [receiver.place]}}
        )
        wait_for(lambda: len(receiver.heard) == 2, "a second attempt")

    for headers, body in receiver.heard:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
        )
        notice = json.loads(body)
        assert (notice["type"], notice["data"]["run_id"]) == ("run.finished", run["id"])
    assert len({headers["webhook-id"] for headers, _ in receiver.heard}) == 1
