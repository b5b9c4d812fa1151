{{- $workers := list . "workers" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "roost.metadata" $workers | nindent 2 }}
spec:
  {{- if not .Values.workers.autoscaling.enabled }}
  replicas: {{ .Values.workers.replicas }}
  {{- end }}
  serviceName: {{ include "roost.name" . }}-workers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "roost.selector" $workers | nindent 6 }}
  template: {{- include "roost.pod" $workers | nindent 4 }}
---
{{- /* Servers go by address. This is for scrapers, which should see a worker that drains too. */}}
apiVersion: v1
kind: Service
metadata: {{- include "roost.metadata" $workers | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "roost.selector" $workers | nindent 4 }}
  ports:
    - { name: http, port: 8788, targetPort: http }
