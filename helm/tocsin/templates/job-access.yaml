{{- $access := .Values.workers.jobs.serviceAccount | default dict }}
{{- if $access.enabled }}
{{- if not (and $access.namespaces $access.verbs) }}
{{- fail "List the namespaces and verbs that jobs may use, in workers.jobs.serviceAccount." }}
{{- end }}
{{- $account := printf "%s-jobs" (include "tocsin.name" .) }}
{{- $role := printf "%s-%s" .Release.Namespace $account }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tocsin.metadata" (list . "jobs") | nindent 2 }}
{{- range $namespace := $access.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ $namespace | quote }}
rules:
  {{- if has "events" $access.verbs }}
  - {apiGroups: [""], resources: [events, pods], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  {{- end }}
  {{- if has "logs" $access.verbs }}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  {{- end }}
  {{- if has "restart" $access.verbs }}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
  {{- end }}
  {{- if has "scale" $access.verbs }}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [get, patch]}
  {{- end }}
  {{- if has "delete-pod" $access.verbs }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ $namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
{{- end }}
