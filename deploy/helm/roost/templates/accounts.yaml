{{- range list "servers" "workers" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "roost.metadata" (list $ .) | nindent 2 }}
  annotations: {{ toJson (get $.Values .).serviceAccountAnnotations }}
{{- end }}
