import json
import logging
import shlex
import shutil
import string
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from roost import masking
from roost.masking import MASK, MaskingFormatter, conceal, mask
from roost.schema.events import ToolFinished

AWKWARD = 'pä"ss\\wo/rd & more'


@pytest.fixture(autouse=True)
def known(monkeypatch):
    monkeypatch.setattr(masking, "_spellings", ())
    conceal(AWKWARD)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        json.dumps,
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: quote(text, safe=""),
        quote,
        quote_plus,
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    assert mask(spell(AWKWARD)).strip("\\\"'") == MASK


@pytest.mark.parametrize("command", ["export -p", "set", 'set -x; : "$KEY"', 'printf %q "$KEY"'])
def test_a_secret_is_masked_however_a_shell_quotes_it(command):
    conceal(value := f"canary{string.punctuation} canary")
    shown = subprocess.check_output(
        [shutil.which("bash"), "-c", command], env={"KEY": value}, stderr=subprocess.STDOUT, text=True
    )
    assert "canary" in shown
    assert "canary" not in mask(shown + shlex.quote(value))


def test_a_secret_that_holds_another_is_masked_whole():
    conceal(f"{AWKWARD} still")
    assert mask({AWKWARD: [f"{AWKWARD} still", 1]}) == {MASK: [MASK, 1]}


def test_each_long_line_of_a_key_is_masked_by_itself():
    conceal("{\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n}\n")
    assert mask("1\t{\n2\tMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n") == f"1\t{{\n2\t{MASK}\n"


def test_a_model_stays_readable_when_a_secret_equals_its_tag():
    conceal("tool.finished")
    event = ToolFinished(workspace_id="w", call_id="c", tool="exec", ok=True, text=AWKWARD, duration_s=0)
    assert ToolFinished.model_validate_json(mask(event).model_dump_json()).text == MASK


def test_a_logged_traceback_is_masked():
    error = ValueError(AWKWARD)
    record = logging.LogRecord("x", logging.ERROR, "", 0, "with %r", (AWKWARD,), (ValueError, error, None))
    assert MaskingFormatter().format(record) == f"with '{MASK}'\nValueError: {MASK}"
