{{/* The Pod of a server or a worker. It takes the root and a role. */}}
{{- define "roost.pod" -}}
{{- $ := first . -}}
{{- $role := last . -}}
{{- $own := get $.Values $role -}}
{{- $name := include "roost.name" $ -}}
{{- $worker := eq $role "workers" -}}
{{- $port := ternary 8788 8787 $worker -}}
{{- $tls := $.Values.clusterTlsSecret -}}
{{- $scheme := ternary "HTTPS" "HTTP" (and $worker (not (empty $tls))) -}}
{{- /* The field would be there twice, and one of the two be dropped without a word. */ -}}
{{- $taken := list "containers" "volumes" "serviceAccountName" "automountServiceAccountToken" "enableServiceLinks" "imagePullSecrets" -}}
{{- range concat $taken (ternary (list "terminationGracePeriodSeconds") list $worker) -}}
  {{- if hasKey ($own.podSpec | default dict) . -}}
    {{- fail (printf "%s.podSpec.%s is the chart's to set: see docs/deploying.md for what it goes by" $role .) -}}
  {{- end -}}
{{- end -}}
metadata:
  labels: {{- merge (include "roost.selector" . | fromYaml) $own.podLabels | toYaml | nindent 4 }}
  {{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $port) "prometheus.io/scheme" (lower $scheme) }}
  {{- /* A process reads its settings once, so a change must replace it. */}}
  {{- $_ := set $annotations "checksum/settings" (print (include "roost.settings" $) (toJson $.Values.secrets) | sha256sum) }}
  annotations: {{- mergeOverwrite $annotations $own.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ $name }}-{{ $role }}
  automountServiceAccountToken: {{ $worker }}
  {{- /* A Service named roost would set ROOST_PORT. */}}
  enableServiceLinks: false
  {{- if $worker }}
  {{- /* After drain_s a worker allows 30 s for its last flush, and then deletes its sandboxes' Pods. */}}
  terminationGracePeriodSeconds: {{ add (ceil $.Values.settings.drain_s) 60 }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ toJson . }}
    {{- end }}
  {{- end }}
  {{- $apart := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (include "roost.selector" . | fromYaml)) }}
  {{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- mergeOverwrite (dict "topologySpreadConstraints" (list $apart) "securityContext" $security) $own.podSpec | toYaml | nindent 2 }}
  containers:
    - name: roost
      image: {{ include "roost.image" $ | toJson }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      args: {{ ternary "[worker]" "[serve, --no-worker]" $worker }}
      ports:
        - { name: http, containerPort: {{ $port }} }
      env:
        {{- $required := list "database_url" "token" "secret_key" }}
        {{- $optional := list "s3_access_key" "s3_secret_key" "upstream_proxy" }}
        {{- range concat $required $optional (ternary (list "model_key" "e2b_api_key") list $worker) }}
        - name: ROOST_{{ upper . }}
          valueFrom:
            secretKeyRef: { name: {{ $.Values.existingSecret | default $name | toJson }}, key: {{ . }}, optional: {{ not (has . $required) }} }
        {{- end }}
        {{- if $worker }}
        - { name: ROOST_WORKER_ID, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: ROOST_WORKER_HOST, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
        {{- end }}
        {{- if $tls }}
        - { name: ROOST_CLUSTER_CA, value: /etc/roost/cluster/ca.crt }
        {{- if $worker }}
        - { name: ROOST_CLUSTER_CERT, value: /etc/roost/cluster/tls.crt }
        - { name: ROOST_CLUSTER_KEY, value: /etc/roost/cluster/tls.key }
        {{- end }}
        {{- end }}
        {{- with $own.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      startupProbe:
        httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      readinessProbe:
        httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
        periodSeconds: 5
        timeoutSeconds: 5
      {{- /* Patient, since a worker answers nothing while it waits for a database that it has lost. */}}
      livenessProbe:
        httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 12
      {{- if not $worker }}
      {{- /* A server stops at once, and requests keep coming until every proxy has heard that it goes. */}}
      lifecycle:
        preStop:
          exec: { command: [sleep, "5"] }
      {{- end }}
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: data, mountPath: /var/lib/roost/data }
        - { name: settings, mountPath: /var/lib/roost/data/roost.toml, subPath: roost.toml, readOnly: true }
        - { name: tmp, mountPath: /tmp }
        {{- if $tls }}
        - { name: cluster-tls, mountPath: /etc/roost/cluster, readOnly: true }
        {{- end }}
        {{- with $own.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- /* The copies are in the sandboxes' Pods. This outlasts a crash, after which the worker finds them again. */}}
    - { name: data, emptyDir: {} }
    - { name: tmp, emptyDir: {} }
    - { name: settings, configMap: { name: {{ $name }} } }
    {{- if $tls }}
    - name: cluster-tls
      secret:
        secretName: {{ toJson $tls }}
        {{- if not $worker }}
        items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
    {{- end }}
    {{- with $own.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
