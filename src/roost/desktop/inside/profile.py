"""Gets the browser's profile ready, in the sandbox, before each start."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

profile = Path(os.environ["PROFILE"])
file = profile / "Default/Preferences"
file.parent.mkdir(parents=True, exist_ok=True)

# The lock of a browser that was killed, and its tabs, which would load again unasked.
for lock in profile.glob("Singleton*"):
    lock.unlink()
for tabs in file.parent.glob("Sessions*"):
    shutil.rmtree(tabs, ignore_errors=True)

preferences = {
    "download": {"default_directory": os.environ["DOWNLOADS"], "prompt_for_download": False},
    # Its own frame has a button that minimizes, and it would fetch a dictionary.
    "browser": {"custom_chrome_frame": False, "enable_spellchecking": False},
    "spellcheck": {"dictionaries": [], "dictionary": ""},
    "newtab_page_location_override": "about:blank",  # and not a search engine's page
    "credentials_enable_service": False,  # its offer to save a password would cover the page
    "safebrowsing": {"enabled": False},
    "alternate_error_pages": {"enabled": False},  # or an error makes it look for a captive portal
    "search": {"suggest_enabled": False},
    "net": {"network_prediction_options": 2},
}
with suppress(OSError, ValueError, TypeError):
    preferences |= json.loads(file.read_bytes())

# Chromium has its own list of authorities, and is to trust the sandbox's too.
with suppress(KeyError, OSError):
    bundle = Path(os.environ["SSL_CERT_FILE"]).read_text("latin-1")
    bodies = re.findall(r"-BEGIN CERTIFICATE-+([^-]+)", bundle)
    preferences["certificates"] = {"ca_certificates": ["".join(body.split()) for body in bodies]}

draft = file.with_suffix(".draft")
draft.write_text(json.dumps(preferences))
draft.replace(file)
print("up")
