{{- /* FOR A TRIAL ONLY: one pod each, with no replication and no backup. */}}
{{- if .Values.trial.enabled }}
{{- $name := include "tocsin.name" . }}
{{- $secret := include "tocsin.secretName" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tocsin.metadata" (list . "postgres") | nindent 2 }}
spec:
  serviceName: {{ $name }}-postgres
  selector:
    matchLabels:
      {{- include "tocsin.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tocsin.selector" (list . "postgres") | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      securityContext:
        {{- include "tocsin.restrictedPod" 999 | nindent 8 }}
      containers:
        - name: postgres
          image: {{ .Values.trial.postgresImage }}
          {{- include "tocsin.restrictedContainer" . | nindent 10 }}
          env:
            - {name: POSTGRES_USER, value: tocsin}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ $secret }}, key: POSTGRES_PASSWORD}}
          readinessProbe:
            tcpSocket: {port: 5432}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
      volumes: [{name: sockets, emptyDir: {}}, {name: scratch, emptyDir: {}}]
  volumeClaimTemplates:
    # Kubernetes adds these two fields, which Argo CD would report as drift.
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.trial.storage }}}}
---
{{ include "tocsin.service" (list . "postgres" "postgres" 5432) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tocsin.metadata" (list . "valkey") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tocsin.selector" (list . "valkey") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tocsin.selector" (list . "valkey") | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      securityContext:
        {{- include "tocsin.restrictedPod" 999 | nindent 8 }}
      containers:
        - name: valkey
          image: {{ .Values.trial.valkeyImage }}
          args: [valkey-server, --save, ""]
          {{- include "tocsin.restrictedContainer" . | nindent 10 }}
---
{{ include "tocsin.service" (list . "valkey" "valkey" 6379) }}
{{- end }}
