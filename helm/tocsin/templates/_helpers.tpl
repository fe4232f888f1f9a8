{{- define "tocsin.name" -}}
{{- (contains "tocsin" .Release.Name) | ternary .Release.Name (printf "%s-tocsin" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "tocsin.secretName" -}}
{{- .Values.trial.enabled | ternary (printf "%s-trial" (include "tocsin.name" .)) .Values.existingSecret -}}
{{- end }}

{{- define "tocsin.release" -}}
app.kubernetes.io/name: tocsin
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The templates below take a list: the root context, then a component's name. */}}

{{- define "tocsin.selector" -}}
{{ include "tocsin.release" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* A resource's name and labels. More labels may follow it. */}}
{{- define "tocsin.metadata" -}}
name: {{ include "tocsin.name" (first .) }}-{{ index . 1 }}
labels:
  {{- include "tocsin.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "tocsin.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a user id. */}}
{{- define "tocsin.restrictedPod" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A worker or beat touches this file. A probe through the broker would fail with Redis. */}}
{{- define "tocsin.aliveProbe" -}}
livenessProbe:
  exec:
    command: [sh, -c, 'find "$TOCSIN_ALIVE_FILE" -mmin -2 | grep -q .']
  initialDelaySeconds: 60
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}

{{/* A hook's annotations. It takes a list: "pre" or "post", then a weight. */}}
{{- define "tocsin.hook" -}}
annotations:
  helm.sh/hook: {{ first . }}-install,{{ first . }}-upgrade
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{/* These two take the root context. */}}

{{- define "tocsin.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "tocsin.placement" -}}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
