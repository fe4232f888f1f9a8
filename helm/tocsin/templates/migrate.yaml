{{- /* Takes a list: the root context, a component, and "pre" or "post". */}}
{{- define "tocsin.migrateJob" -}}
{{- $root := first . -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
  {{- include "tocsin.hook" (list (last .) 0) | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    {{- include "tocsin.pod" (dict "root" $root "component" (index . 1) "secrets" $root.Values.secrets "resources" $root.Values.beat.resources) | nindent 4 }}
{{- end }}

{{- if not .Values.trial.enabled }}
{{ include "tocsin.migrateJob" (list . "migrate" "pre") }}
{{- end }}
{{- if .Values.existingConfigMap }}
---
{{- /* Afterwards, since the same sync may be what creates or changes that ConfigMap. */}}
{{ include "tocsin.migrateJob" (list . "apply-config" "post") }}
{{- end }}
