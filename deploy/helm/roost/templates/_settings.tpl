{{/* A file and not variables, since Roost refuses a misspelt key only in a file. */}}
{{- define "roost.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- $_ := required "settings.store_url is required, such as s3://BUCKET/PREFIX" $settings.store_url -}}
{{- range list "database_url" "token" "secret_key" "s3_secret_key" "model_key" "e2b_api_key" -}}
  {{- if hasKey $settings . -}}
    {{- fail (printf "settings.%s would be in a ConfigMap: give it as secrets.%s" . .) -}}
  {{- end -}}
{{- end -}}
{{- range list "host" "port" "data_dir" "worker_id" "worker_host" "worker_port" "worker_url" "cluster_cert" "cluster_key" "cluster_ca" "kubernetes_namespace" -}}
  {{- if hasKey $settings . -}}
    {{- fail (printf "settings.%s is the chart's to set: see values.yaml for what it goes by" .) -}}
  {{- end -}}
{{- end -}}

{{- $service := printf "%s.%s" (include "roost.name" .) .Release.Namespace -}}
{{- $hosts := list (include "roost.name" .) $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) -}}
{{- if .Values.ingress.enabled -}}
  {{- $hosts = append $hosts .Values.ingress.host -}}
{{- end -}}
{{- $_ := set $settings "allowed_hosts" (concat $hosts ($settings.allowed_hosts | default list)) -}}
{{- $_ := set $settings "kubernetes_namespace" .Values.sandboxes.namespace -}}
{{- $_ := set $settings "backend" ($settings.backend | default "kubernetes") -}}
{{- $_ := set $settings "image" ($settings.image | default (include "roost.image" .)) -}}
{{- range $key, $value := $settings -}}
  {{- if not (kindIs "invalid" $value) -}}
    {{- printf "%s = %s\n" (toJson $key) (include "roost.toml" $value) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* One value. Helm's `toToml` would write every integer of a values file as a float. */}}
{{- define "roost.toml" -}}
{{- $items := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if not (kindIs "invalid" $value) -}}
      {{- $items = append $items (printf "%s = %s" (toJson $key) (include "roost.toml" $value)) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{%s}" (join ", " $items) -}}
{{- else if kindIs "slice" . -}}
  {{- range . -}}
    {{- $items = append $items (include "roost.toml" .) -}}
  {{- end -}}
  {{- printf "[%s]" (join ", " $items) -}}
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end -}}
