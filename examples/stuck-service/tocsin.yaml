# A service runs but does no work. It is restarted, and someone is paged only if that does not help.
# In the chart: workers.jobs.serviceAccount:
#   {enabled: true, namespaces: [shop], verbs: [events, restart]}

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
  - name: stuck-service
    params:
      namespace: {from: labels.namespace, allow: [shop]}
      deployment: {from: labels.deployment, pattern: "[a-z0-9-]+"}
    steps:
      - name: events
        kind: kubernetes
        verb: events
        namespace: "{{ namespace }}"
        object: deployment/{{ deployment }}
        attach: true
      - name: restart
        kind: kubernetes
        verb: restart
        namespace: "{{ namespace }}"
        object: deployment/{{ deployment }}
      - name: check
        kind: wait
        until: resolved
        timeout: 4m
        on_failure:
          - name: status-page
            kind: http
            url: https://status.example.com/api/services/{{ deployment }}
            method: PUT
            headers:
              Authorization: {ref: TOCSIN_SECRET_STATUS_PAGE, prefix: "Bearer "}
            body: '{"state": "degraded"}'

rules:
  - name: stuck-service
    when: event.name == 'QueueNotDraining'
    sources: [prod]
    action: {kind: runbook, runbook: stuck-service}
    hold_pages: true
    cooldown: 1h
    daily_cap: 5
