{{- range $role, $kind := dict "servers" "Deployment" "workers" "StatefulSet" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "roost.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "roost.selector" (list $ $role) | nindent 6 }}
{{- with (get $.Values $role).autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "roost.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: {{ $kind }}, name: {{ include "roost.name" $ }}-{{ $role }} }
  {{- omit . "enabled" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
