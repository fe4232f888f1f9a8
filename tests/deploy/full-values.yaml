image: {tag: full, pullSecrets: [registry]}
settings: {TRUSTED_PROXIES: 192.0.2.0/24, EVALUATE_INTERVAL: 0}
secrets: [channels]
config: {sources: [{name: prod, kind: alertmanager}]}
pruneConfig: true
extraVolumes: [{name: authority, configMap: {name: authority}}]
extraVolumeMounts: [{name: authority, mountPath: /etc/authority}]
nodeSelector: {pool: ops}
tolerations: [{key: ops, operator: Exists}]
podAnnotations: {team: ops}
api:
  autoscaling: {enabled: true}
workers:
  deliveries:
    keda: {enabled: true}
  jobs:
    secrets: [cloud]
    keda: {enabled: true}
flower: {enabled: true}
platformMonitors: {enabled: true}
ingress: {enabled: true, className: nginx, host: tocsin.example.com, tlsSecret: tls, annotations: {a: b}}
networkPolicy:
  apiFrom: [{namespaceSelector: {matchLabels: {role: ingress}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {role: monitoring}}}]
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
grafanaDashboard: {enabled: true}
