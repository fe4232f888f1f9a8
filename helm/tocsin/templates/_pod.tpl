{{/*
A pod that runs one Tocsin command, or without args, migrates. It takes a dictionary:
root, component, args, resources, and optionally secrets, port, gracePeriod, and
container (further YAML for the container).
*/}}
{{- define "tocsin.pod" -}}
{{- $values := .root.Values }}
{{- $readsCluster := and (eq .component "probes") $values.platformMonitors.enabled -}}
{{- $actsOnCluster := and (eq .component "jobs") ($values.workers.jobs.serviceAccount).enabled -}}
{{- $hasAccount := or $readsCluster $actsOnCluster -}}
{{- $configMap := empty $values.config | ternary $values.existingConfigMap (printf "%s-config" (include "tocsin.name" .root)) -}}
{{- $applier := empty $values.config | ternary "apply-config" ($values.trial.enabled | ternary "api" "migrate") -}}
{{- $appliesConfig := and $configMap (eq .component $applier) -}}
{{- $migrate := list "migrate" -}}
{{- $annotations := deepCopy $values.podAnnotations -}}
{{- if $appliesConfig -}}
{{- $migrate = concat $migrate (list "--config" "/etc/tocsin/config") ($values.pruneConfig | ternary (list "--prune") list) -}}
{{- $_ := set $annotations "checksum/config" (toJson $values.config | sha256sum) -}}
{{- end -}}
{{- $pod := set (pick . "root" "resources" "secrets") "appliesConfig" $appliesConfig -}}
metadata:
  labels:
    {{- include "tocsin.selector" (list .root .component) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if not .args }}
  restartPolicy: Never
  {{- end }}
  {{- if $hasAccount }}
  serviceAccountName: {{ include "tocsin.name" .root }}-{{ .component }}
  {{- end }}
  automountServiceAccountToken: {{ $hasAccount }}
  # A Service named tocsin-… would otherwise set TOCSIN_… variables.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ .gracePeriod | default 30 | int }}
  securityContext:
    {{- include "tocsin.restrictedPod" 10001 | nindent 4 }}
    {{- if eq .component "probes" }}
    # Allows ping without any capability.
    sysctls: [{name: net.ipv4.ping_group_range, value: "10001 10001"}]
    {{- end }}
  {{- include "tocsin.placement" .root | nindent 2 }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "tocsin.selector" (list .root .component) | nindent 10 }}
  {{- if and $values.trial.enabled .args }}
  # A hook would run before the trial's database exists.
  initContainers:
    - name: migrate
      args: {{ toJson $migrate }}
      {{- include "tocsin.container" $pod | nindent 6 }}
  {{- end }}
  containers:
    - name: {{ .component }}
      args: {{ toJson (.args | default $migrate) }}
      {{- include "tocsin.container" $pod | nindent 6 }}
      {{- with .port }}
      ports: [{name: http, containerPort: {{ int . }}}]
      {{- end }}
      {{- with .container }}
      {{- . | nindent 6 }}
      {{- end }}
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: home, emptyDir: {}}
    {{- if $appliesConfig }}
    - {name: config, configMap: {name: {{ $configMap }}}}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "tocsin.container" -}}
{{- $values := .root.Values -}}
{{ include "tocsin.image" .root }}
{{ include "tocsin.restrictedContainer" . }}
resources: {{ toJson .resources }}
envFrom:
  {{- range prepend (.secrets | default list) (include "tocsin.secretName" .root) }}
  - secretRef: {name: {{ . }}}
  {{- end }}
env:
  - {name: TOCSIN_ALIVE_FILE, value: /tmp/alive}
  {{- $settings := deepCopy $values.settings }}
  {{- if $values.platformMonitors.enabled }}
  {{- $settings = merge $settings (dict "PLATFORM" "kubernetes") }}
  {{- end }}
  {{- if $values.ingress.enabled }}
  {{- $scheme := empty $values.ingress.tlsSecret | ternary "http" "https" }}
  {{- $settings = merge $settings (dict "PUBLIC_URL" (printf "%s://%s" $scheme $values.ingress.host)) }}
  {{- end }}
  {{- range $name, $value := $settings }}
  - {name: TOCSIN_{{ $name }}, value: {{ $value | quote }}}
  {{- end }}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  - {name: home, mountPath: /home/tocsin}
  {{- if .appliesConfig }}
  - {name: config, mountPath: /etc/tocsin/config, readOnly: true}
  {{- end }}
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A role's Deployment and disruption budget. As for a pod, plus replicas and isAutoscaled. */}}
{{- define "tocsin.deployment" -}}
{{- $id := list .root .component -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
spec:
  {{- if not .isAutoscaled }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "tocsin.selector" $id | nindent 6 }}
  template:
    {{- include "tocsin.pod" . | nindent 4 }}
{{- if and .root.Values.disruptionBudgets.enabled (or .isAutoscaled (gt (int .replicas) 1)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tocsin.selector" $id | nindent 6 }}
{{- end }}
{{- end }}

{{/* Takes a list: the root context, a component, the port's name, and its number. */}}
{{- define "tocsin.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tocsin.selector" . | nindent 4 }}
  ports: [{name: {{ index . 2 }}, port: {{ index . 3 | int }}}]
{{- end }}
