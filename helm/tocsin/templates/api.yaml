{{- define "tocsin.apiProbes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  initialDelaySeconds: 30
  timeoutSeconds: 30
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
lifecycle:
  # Keeps answering until the Service has stopped sending. Some senders never retry.
  preStop: {sleep: {seconds: 5}}
{{- end }}

{{- $api := .Values.api }}
{{- $args := list "serve" "--host" .Values.listenAddress "--port" (toString $api.port) "--processes" (toString $api.processes) }}
{{- include "tocsin.deployment" (dict
  "root" . "component" "api" "args" $args "resources" $api.resources "secrets" .Values.secrets
  "port" $api.port "gracePeriod" 40 "container" (include "tocsin.apiProbes" .)
  "replicas" $api.replicas "isAutoscaled" $api.autoscaling.enabled) }}
---
{{ include "tocsin.service" (list . "api" "http" $api.port) }}
{{- if $api.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "tocsin.metadata" (list . "api") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "tocsin.name" . }}-api}
  minReplicas: {{ $api.replicas }}
  maxReplicas: {{ $api.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $api.autoscaling.targetCPUUtilizationPercentage }}}
{{- end }}
