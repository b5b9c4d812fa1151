apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "roost.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "roost.labels" . | nindent 4 }}
data:
  roost.toml: |
    {{- include "roost.settings" . | trim | nindent 4 }}
{{- if not .Values.existingSecret }}
{{- range list "database_url" "token" "secret_key" }}
{{- $_ := required (printf "secrets.%s is required, unless existingSecret names a Secret that has it" .) (get ($.Values.secrets | default dict) .) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "roost.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "roost.labels" . | nindent 4 }}
data:
  {{- range $key, $value := .Values.secrets }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- else if .Values.secrets }}
{{- fail "give secrets or existingSecret, not both" }}
{{- end }}
