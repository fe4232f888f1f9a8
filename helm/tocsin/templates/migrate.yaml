{{- if not .Values.trial.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tocsin.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "tocsin.pod" (dict "root" . "component" "migrate" "secrets" .Values.secrets "resources" .Values.beat.resources) | nindent 4 }}
{{- end }}
