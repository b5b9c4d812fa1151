{{- $servers := list . "servers" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "roost.metadata" $servers | nindent 2 }}
spec:
  {{- if not .Values.servers.autoscaling.enabled }}
  replicas: {{ .Values.servers.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "roost.selector" $servers | nindent 6 }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template: {{- include "roost.pod" $servers | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "roost.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "roost.selector" $servers | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "roost.selector" $servers | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
