# A pod keeps crashing. Its events and last logs go on the alert, and a person may have it replaced.
# In the chart: workers.jobs.serviceAccount:
#   {enabled: true, namespaces: [shop, search], verbs: [events, logs, delete-pod]}

sources:
  - name: prod
    kind: prometheus

channels:
  - name: chat
    kind: slack
    url_ref: TOCSIN_SECRET_SLACK
    approvals: true
  - name: pager
    kind: pagerduty
    routing_key_ref: TOCSIN_SECRET_PAGERDUTY

runbooks:
  - name: crash-loop
    params:
      namespace: {from: labels.namespace, allow: [shop, search]}
      pod: {from: labels.pod, pattern: "[a-z0-9.-]+"}
    steps:
      - name: events
        kind: kubernetes
        verb: events
        namespace: "{{ namespace }}"
        object: pod/{{ pod }}
        attach: true
      - name: logs
        kind: kubernetes
        verb: logs
        namespace: "{{ namespace }}"
        object: pod/{{ pod }}
        previous: true
        attach: true
      - name: replace
        kind: kubernetes
        verb: delete-pod
        namespace: "{{ namespace }}"
        object: pod/{{ pod }}
        require_approval: true

rules:
  - name: crash-loop
    when: event.name == 'KubePodCrashLooping'
    sources: [prod]
    action: {kind: runbook, runbook: crash-loop}
    cooldown: 1h
    daily_cap: 20
