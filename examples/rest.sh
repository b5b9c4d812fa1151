#!/usr/bin/env bash
# Run a script on an uploaded file, in a workspace without a network. Run `eval "$(roost env)"` first.
set -euo pipefail

api() { curl -sS --fail-with-body -H "Authorization: Bearer $ROOST_TOKEN" "$ROOST_URL/api/v1$1" "${@:2}"; }

name=rest-example-$$
api /workspaces -d "{\"name\": \"$name\", \"settings\": {\"network\": {\"mode\": \"none\"}}}" >/dev/null
trap 'api "/workspaces/$name" -X DELETE' EXIT

printf 'pear\napple\nfig\n' | api "/sandboxes/$name/files?path=fruit.txt" -X PUT --data-binary @- >/dev/null
api "/sandboxes/$name/commands" -d '{"command": "sort fruit.txt > sorted.txt"}'
echo
api "/sandboxes/$name/files?path=sorted.txt"
