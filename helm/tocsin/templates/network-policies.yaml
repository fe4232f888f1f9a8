{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $own := list (dict "podSelector" (dict "matchLabels" (include "tocsin.release" . | fromYaml))) }}
{{- /* Who may connect to each component. Beat and Flower accept no connections; port-forward still works. */}}
{{- $admitted := dict "beat" list "flower" list }}
{{- $toApi := empty $policy.apiFrom | ternary list (concat $policy.apiFrom $policy.metricsFrom) }}
{{- $_ := set $admitted "api" (list (dict "from" $toApi "ports" (list (dict "port" "http")))) }}
{{- range $queue, $_ := .Values.workers }}
{{- $_ := set $admitted $queue (list (dict "from" $policy.metricsFrom "ports" (list (dict "port" "http")))) }}
{{- end }}
{{- if .Values.trial.enabled }}
{{- $_ := set $admitted "postgres" (list (dict "from" $own)) }}
{{- $_ := set $admitted "valkey" (list (dict "from" $own)) }}
{{- end }}
{{- range $component, $rules := $admitted }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tocsin.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tocsin.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{ toJson $rules }}
{{- end }}
{{- end }}
