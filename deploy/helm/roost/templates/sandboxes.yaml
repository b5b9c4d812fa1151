{{- $namespace := .Values.sandboxes.namespace -}}
{{- $workers := printf "%s-workers" (include "roost.name" .) -}}
{{- if eq $namespace .Release.Namespace -}}
{{- fail "sandboxes.namespace must not be the release's: workers may run commands in every Pod there" -}}
{{- end -}}
{{- if .Values.sandboxes.createNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "roost.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
{{- /* Roost would make this itself, but would then need the right to make any policy. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roost-sandboxes
  namespace: {{ quote $namespace }}
  labels: {{- include "roost.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: roost-sandbox }
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $workers }}
  namespace: {{ quote $namespace }}
  labels: {{- include "roost.labels" . | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, list, delete] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], resourceNames: [roost-sandboxes], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $workers }}
  namespace: {{ quote $namespace }}
  labels: {{- include "roost.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $workers }} }
subjects:
  - { kind: ServiceAccount, name: {{ $workers }}, namespace: {{ .Release.Namespace | quote }} }
