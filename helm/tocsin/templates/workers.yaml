{{- /* Redis holds only wake-ups, so the backlog is counted in PostgreSQL. */}}
{{- $backlog := dict
  "deliveries" "SELECT count(*) FROM deliveries WHERE finished_at IS NULL AND not_before <= now() AND channel NOT IN (SELECT channel FROM channel_health WHERE failures > 0)"
  "jobs" "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')" }}

{{- range $queue, $pool := .Values.workers }}
{{- $keda := $pool.keda | default dict }}
{{- $args := list "worker" "--queue" $queue "--pool" $pool.pool "--concurrency" (toString $pool.concurrency)
  "--host" $.Values.listenAddress "--metrics-port" (toString $.Values.metricsPort) }}
---
{{ include "tocsin.deployment" (dict
  "root" $ "component" $queue "args" $args "resources" $pool.resources
  "secrets" (eq $queue "jobs" | ternary $pool.secrets $.Values.secrets)
  "port" $.Values.metricsPort "gracePeriod" $pool.gracePeriodSeconds "container" (include "tocsin.aliveProbe" $)
  "replicas" $pool.replicas "isAutoscaled" $keda.enabled) }}
---
{{ include "tocsin.service" (list $ $queue "http" $.Values.metricsPort) }}
{{- if $keda.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "tocsin.metadata" (list $ $queue) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "tocsin.name" $ }}-{{ $queue }}}
  minReplicaCount: {{ $pool.replicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: TOCSIN_DATABASE_URL
        query: {{ get $backlog $queue | quote }}
        targetQueryValue: {{ $keda.target | quote }}
{{- end }}
{{- end }}
