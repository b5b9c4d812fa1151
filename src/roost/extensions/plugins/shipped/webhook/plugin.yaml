name: webhook
version: "1.0"
description: Posts events to a URL, signed as Standard Webhooks are.
setup: uv venv -q && uv pip install -q -r requirements.txt
command: .venv/bin/python server.py
events:
  - run.started
  - run.finished
  - approval.*
  - artifact.kept
  - command.finished
  - checkpoint.failed
  - sandbox.failed
  - workspace.*
config:
  required: [url, secret]
  properties:
    url:
      type: string
      pattern: '^https?://\S+$'
      description: Where to post.
    secret:
      type: string
      writeOnly: true
      pattern: '^whsec_[A-Za-z0-9+/]{32}([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$'
      description: The signing key, `whsec_` and then 24 bytes or more in base64.
    events:
      type: array
      default: [run.finished, approval.requested]
      description: Which events to post.
      items:
        type: string
        enum:
          - run.started
          - run.finished
          - approval.requested
          - approval.decided
          - artifact.kept
          - command.finished
          - checkpoint.failed
          - sandbox.failed
          - workspace.created
          - workspace.changed
