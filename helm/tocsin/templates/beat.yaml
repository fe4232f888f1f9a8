{{ include "tocsin.deployment" (dict
  "root" . "component" "beat" "args" (list "beat") "resources" .Values.beat.resources
  "container" (include "tocsin.aliveProbe" .) "replicas" .Values.beat.replicas) }}
