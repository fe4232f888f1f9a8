{{- define "tocsin.flowerProbe" -}}
readinessProbe:
  httpGet: {path: /healthcheck, port: http}
{{- end }}

{{- if .Values.flower.enabled }}
{{- $flower := .Values.flower }}
{{- include "tocsin.deployment" (dict
  "root" . "component" "flower" "resources" $flower.resources "secrets" (list $flower.existingSecret)
  "args" (list "flower" "--host" .Values.listenAddress "--port" (toString $flower.port))
  "port" $flower.port "container" (include "tocsin.flowerProbe" .) "replicas" 1) }}
---
{{ include "tocsin.service" (list . "flower" "web" $flower.port) }}
{{- end }}
