{{- /*
A hook creates the trial's Secret in the cluster. Made by a template, it would get a new master key
at each render under Argo CD, where templates cannot see what exists.
*/}}
{{- if .Values.trial.enabled }}
{{- $name := include "tocsin.name" . }}
{{- $id := list . "trial-secret" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
  {{- include "tocsin.hook" (list "pre" -2) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
  {{- include "tocsin.hook" (list "pre" -2) | nindent 2 }}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
  {{- include "tocsin.hook" (list "pre" -1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-trial-secret}
subjects: [{kind: ServiceAccount, name: {{ $name }}-trial-secret, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tocsin.metadata" $id | nindent 2 }}
  {{- include "tocsin.hook" (list "pre" 0) | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-trial-secret
      securityContext:
        {{- include "tocsin.restrictedPod" 10001 | nindent 8 }}
      {{- include "tocsin.placement" . | nindent 6 }}
      containers:
        - name: trial-secret
          {{- include "tocsin.image" . | nindent 10 }}
          {{- include "tocsin.restrictedContainer" . | nindent 10 }}
          resources: {{ toJson .Values.beat.resources }}
          command: [python, -c, {{ .Files.Get "files/create_trial_secret.py" | toJson }}]
          args:
            - /var/run/secrets/kubernetes.io/serviceaccount
            - {{ include "tocsin.secretName" . }}
            - {{ $name }}-postgres
            - {{ $name }}-valkey
{{- end }}
