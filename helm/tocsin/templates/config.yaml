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
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
data:
  tocsin.yaml: {{ toYaml . | toJson }}
{{- end }}
