{{- with .Values.ingress }}
{{- if .enabled }}
{{- $hosts := list (required "ingress.host is required for an Ingress" .host) }}
{{- with $.Values.settings.preview_domain }}
{{- $hosts = append $hosts (printf "*.%s" .) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "roost.metadata" (list $ "servers") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ toJson . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - { secretName: {{ toJson . }}, hosts: {{ toJson $hosts }} }
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ toJson . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "roost.name" $ }}, port: { name: http } }
    {{- end }}
{{- end }}
{{- end }}
