image:
  # Build it from the Dockerfile.
  repository: tocsin
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with TOCSIN_DATABASE_URL, TOCSIN_REDIS_URL and TOCSIN_MASTER_KEY.
existingSecret: tocsin

# Settings by their names without TOCSIN_, such as PUBLIC_URL: https://tocsin.example.com
settings: {}

# Secrets with TOCSIN_SECRET_… keys, for every role but the job workers.
secrets: []

# Tocsin's configuration, as in a file for `tocsin config apply`. Each install and upgrade applies it.
config: {}
# Or the name of a ConfigMap whose keys are such files. It is applied after the pods are updated.
existingConfigMap: ""
# Delete the items that an earlier configuration had, and this one leaves out.
pruneConfig: false

# For a CA bundle, an SSH key or a workspace. Every role gets them.
extraVolumes: []
extraVolumeMounts: []

# Use "::" in a cluster with IPv6 only.
listenAddress: 0.0.0.0

nodeSelector: {}
tolerations: []
podAnnotations: {}

api:
  replicas: 2
  processes: 2
  port: 8080
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: false
    maxReplicas: 6
    targetCPUUtilizationPercentage: 70

metricsPort: 9100

# One pool for each queue. With `keda`, `replicas` is the minimum, and `target` is the backlog per pod.
workers:
  deliveries:
    replicas: 2
    pool: prefork
    concurrency: 2
    gracePeriodSeconds: 60
    keda: {enabled: false, maxReplicas: 8, target: 500}
    resources:
      requests: {cpu: 100m, memory: 192Mi}
      limits: {memory: 1Gi}
  sweeps:
    replicas: 1
    pool: threads
    concurrency: 4
    gracePeriodSeconds: 60
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 512Mi}
  probes:
    replicas: 1
    pool: threads
    concurrency: 3
    gracePeriodSeconds: 60
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
  jobs:
    replicas: 1
    pool: threads
    concurrency: 8
    # Longer than a job's default timeout, so that an apply can finish.
    gracePeriodSeconds: 3900
    # Secrets with TOCSIN_SECRET_… keys, for the job workers alone.
    secrets: []
    # For `kubernetes` jobs: these verbs in these namespaces, which must exist, and nothing else.
    serviceAccount:
      enabled: false
      namespaces: []
      # Any of events, logs, restart, scale and delete-pod.
      verbs: [events, logs]
    keda: {enabled: false, maxReplicas: 4, target: 6}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}

beat:
  # The second replica is for failover.
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}

flower:
  enabled: false
  # A Secret with FLOWER_BASIC_AUTH, as USER:PASSWORD.
  existingSecret: tocsin-flower
  port: 5555
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

# Lets the probes workers list nodes, workloads, pods and volumes, and turns those monitors on.
platformMonitors:
  enabled: false

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

# For each role that has more than one pod.
disruptionBudgets:
  enabled: true

# Incoming connections only. Each list holds NetworkPolicy peers; an empty one admits anyone.
networkPolicy:
  enabled: true
  apiFrom: []
  metricsFrom: []

# These need the Prometheus operator. `labels` go on the resource, for its selector.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false

# FOR A TRIAL ONLY: one PostgreSQL pod and one Valkey pod, with no replication and no backup.
trial:
  enabled: false
  postgresImage: postgres:18
  valkeyImage: valkey/valkey:9
  storage: 5Gi
