# Datadog's Webhooks integration, with the payload in docs/senders/datadog.md.
advice: In Datadog, give the webhook the payload that is on this source's page.
shapes:
  - when: has(body.transition) && has(body.monitor_id)
    mapping:
      # Titles start with the state, such as "[P1] [Triggered on {host:db-1}]".
      name: >-
        body.title.replace('\u00a0', ' ')
        .extract(r'(?s)^(?:\[(?:P[1-5]|(?:Re-)?(?:Triggered|Recovered|Warn|No [Dd]ata|Renotify)(?: on .*?)?)\] *)*(.*)')
      fingerprint: "'%s/%s'.format([get(body, 'monitor_id', body.title), get(body, 'scope')])"
      status: "body.transition.startsWith('Recovered') ? 'resolved' : 'firing'"
      severity: >-
        get(body, 'priority') in ['P4', 'P5'] || get(body, 'type') == 'info' ? 'info'
        : get(body, 'priority') == 'P3' || get(body, 'type') == 'warning'
        || body.transition.matches('Warn|No Data') ? 'warning'
        : 'critical'
      host: get(body, 'host')
      summary: get(body, 'status', get(body, 'message'))
      url: get(body, 'link')
      labels_from: get(body, 'tags') + ',' + get(body, 'scope').replace('*', '')
      labels:
        monitor_id: body.monitor_id
        priority: get(body, 'priority')
      annotations:
        description: get(body, 'message')
