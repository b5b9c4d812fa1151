{{/* Fit for a Service, and short enough for `-workers` and the hash that a StatefulSet adds in a label. */}}
{{- define "roost.name" -}}
{{- $name := ternary .Release.Name (printf "%s-roost" .Release.Name) (contains "roost" .Release.Name) | replace "." "-" -}}
{{- if not (regexMatch "^[a-z]" $name) -}}
{{- $name = printf "roost-%s" (trimSuffix "-roost" $name) -}}
{{- end -}}
{{- if gt (len $name) 44 -}}
{{- $name = printf "%s-%s" (trunc 35 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "roost.image" -}}
{{- $repository := required "image.repository is required: build deploy/Dockerfile, and push it" .Values.image.repository -}}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- end -}}

{{- define "roost.labels" -}}
app.kubernetes.io/name: roost
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* This and the next take the root and a role: `servers` or `workers`. */}}
{{- define "roost.selector" -}}
{{ include "roost.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "roost.metadata" -}}
{{- $ := first . -}}
name: {{ include "roost.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "roost.selector" . | nindent 2 }}
{{- end -}}
