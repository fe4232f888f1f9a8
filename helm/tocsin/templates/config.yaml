{{- if and .Values.config .Values.existingConfigMap }}
{{- fail "Give config or existingConfigMap, not both." }}
{{- end }}
{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tocsin.metadata" (list $ "config") | nindent 2 }}
  {{- if not $.Values.trial.enabled }}
  # The hook that migrates reads it, so it must be there first.
  {{- include "tocsin.hook" (list "pre" -1) | nindent 2 }}
  {{- end }}
data:
  tocsin.yaml: {{ toYaml . | toJson }}
{{- end }}
{{- if or .Values.config .Values.existingConfigMap }}
---
# No pod reads this. Argo CD ignores hooks when it looks for changes, so it needs this to see one.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tocsin.metadata" (list . "declared-config") | nindent 2 }}
data:
  values.yaml: {{ pick .Values "config" "existingConfigMap" "pruneConfig" | toYaml | toJson }}
{{- end }}
