name: knowledge
version: "1.0"
description: Full-text search over text, Markdown and PDF documents.
setup: uv venv -q && uv pip install -q -r requirements.txt
command: .venv/bin/python server.py
timeout_s: 300
knowledge: true
config:
  properties:
    passage_size:
      type: integer
      minimum: 200
      maximum: 8000
      default: 1200
      description: The most characters in a passage, for documents that are ingested from now on.
