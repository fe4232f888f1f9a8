x-chat: &chat
  kind: slack
  group_by: [name, labels.namespace]
  fallback: mail

channels:
  - <<: *chat
    name: platform
    url_ref: TOCSIN_SECRET_SLACK_PLATFORM
    when: event.labels.team != 'payments'
    approvals: true

  - <<: *chat
    name: payments
    url_ref: TOCSIN_SECRET_SLACK_PAYMENTS
    when: event.labels.team == 'payments'

  - name: pager
    kind: pagerduty
    routing_key_ref: TOCSIN_SECRET_PAGERDUTY
    # One incident for a namespace's crashing pods. Without this, each pod opens its own.
    group_by: [name, labels.namespace]

  - name: mail
    kind: email
    host: smtp.example.com
    username: tocsin
    password_ref: TOCSIN_SECRET_SMTP
    from: Tocsin <tocsin@example.com>
    to: [platform@example.com]
    min_severity: null

inhibitions:
  - name: node-down
    while_firing: event.name == 'KubeNodeNotReady'
    inhibit: event.name != 'KubeNodeNotReady'
    equal: [labels.node]

  - name: worse-first
    while_firing: event.severity == 'critical'
    inhibit: event.severity != 'critical'
    equal: [name, labels.namespace]

people:
  - {name: p1, timezone: Europe/Paris, contacts: [{channel: mail, to: p1@example.com}]}
  - {name: p2, timezone: Europe/Lisbon, contacts: [{channel: mail, to: p2@example.com}]}

rotas:
  - name: payments
    timezone: Europe/Paris
    layers: [{people: [p1, p2], starts: 2024-01-01T09:00, shift: 7d}]

escalations:
  - name: payments-on-call
    when: event.severity == 'critical' && event.labels.team == 'payments'
    steps:
      - {after: 0s, rotas: [payments]}
      - {after: 15m, people: [p1, p2]}
    repeat: 2

  - name: neglected-warnings
    when: event.severity == 'warning' && event.labels.team == 'payments'
    steps:
      - {after: 1h, channels: [pager]}
