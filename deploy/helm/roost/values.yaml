# docs/deploying.md has an example. Required: image.repository, settings.store_url, and secrets or existingSecret.

# Built from deploy/Dockerfile.
image:
  repository: ""
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# Every process's roost.toml: any setting of docs/settings.md, but for those that are secret or that the chart makes.
settings:
  store_url: "" # s3://BUCKET/PREFIX
  drain_s: 60
  log_format: json

# Needs database_url, token and secret_key. May have s3_access_key, s3_secret_key, upstream_proxy,
# model_key and e2b_api_key; only workers are given the last two.
secrets: {}
# Instead, the name of a Secret of your own with those keys.
existingSecret: ""
# For TLS from servers to workers: the name of a Secret with tls.crt, tls.key and ca.crt.
clusterTlsSecret: ""

sandboxes:
  namespace: roost-sandboxes
  createNamespace: true

service:
  type: ClusterIP
  port: 8787
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

servers:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    metrics:
      - type: Resource
        resource:
          name: cpu
          target: { type: Utilization, averageUtilization: 100 }
    behavior: {}
  resources:
    requests: { cpu: 500m, memory: 256Mi }
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  podSpec: {} # further fields, such as nodeSelector, tolerations and affinity

workers:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    metrics:
      - type: Pods
        pods:
          metric: { name: roost_worker_load }
          target: { type: AverageValue, averageValue: 700m }
    # Each worker that goes ends its sandboxes' processes.
    behavior:
      scaleDown:
        stabilizationWindowSeconds: 900
        policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  podSpec: {}
