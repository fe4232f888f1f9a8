# RECEIVER is filled in at the start.

sources:
  - {name: prod, kind: alertmanager}
  - {name: scripts, kind: generic}

channels:
  - name: chat
    kind: slack
    url_ref: TOCSIN_SECRET_DEMO_CHAT
    approvals: true
  - {name: pager, kind: webhook, url: RECEIVER/pager, min_severity: critical}
  - {name: tickets, kind: webhook, url: RECEIVER/broken, min_severity: null, fallback: chat}
  - {name: push, kind: ntfy, url: RECEIVER/push, topic: shop, min_severity: null}
  - {name: sms, kind: webhook, url: RECEIVER/sms, min_severity: null}

people:
  # The demo's admin is p1, and keeps their own contacts under "My shifts".
  - {name: p1, user: admin, timezone: Europe/Paris}
  - name: p2
    timezone: Europe/Lisbon
    contacts: [{channel: push, to: shop-p2}, {channel: sms, to: "+15550102", after: 5m}]
  - name: p3
    timezone: Australia/Sydney
    contacts: [{channel: push, to: shop-p3}, {channel: sms, to: "+15550103", after: 5m}]

rotas:
  - name: shop
    description: One week each. p3 has the nights on weekdays.
    timezone: Europe/Paris
    layers:
      - {people: [p1, p2], starts: 2024-01-01T09:00, shift: 7d}
      - people: [p3]
        starts: 2024-01-01T09:00
        shift: 7d
        during: [{days: [mon, tue, wed, thu], from: "23:00", until: "07:00"}]

rules:
  - name: file-a-ticket
    when: event.labels.team == 'db' && event.severity != 'info'
    action: {kind: notify, channels: [tickets]}
  - name: free-disk-space
    description: Removes old archived logs. Here it only pretends to.
    when: event.name == 'DiskFull' && event.labels.env == 'prod'
    action:
      kind: shell
      argv: [sh, -c, 'for day in 9 8 7 6 5; do echo "Removing the logs of $day days ago"; sleep 1; done']
    require_approval: true
    approval_ttl: 4h
  - name: refresh-cache
    when: event.name == 'CacheStale'
    action: {kind: shell, argv: [echo, The cache is fresh.]}
    cooldown: 2m
    daily_cap: 100
  - name: restart-pods
    mode: shadow
    when: event.name == 'PodCrashLooping'
    action: {kind: shell, argv: [echo, restarting]}

inhibitions:
  - name: node-down
    while_firing: event.name == 'NodeDown'
    inhibit: event.name != 'NodeDown'
    equal: [host]

escalations:
  - name: on-call
    when: event.severity == 'critical' && event.labels.env == 'prod'
    steps:
      - {after: 0s, rotas: [shop]}
      - {after: 15m, people: [p2, p3]}
    repeat: 2
  - name: unanswered
    when: event.severity == 'warning' && event.labels.team == 'db'
    remind_every: 30m
    steps: [{after: 10m, channels: [pager]}]

windows:
  - name: patching
    cron: 0 22 * * 2
    until: "23:30"
    timezone: Europe/Paris
    matchers: [{field: host, op: =~, value: worker-.*}]

checks:
  - {name: storefront, kind: http, targets: [RECEIVER/shop, RECEIVER/flaky], interval: 5s}

heartbeats:
  - {name: order-export, period: 1m, grace: 1m, severity: warning}

schedules:
  - name: tidy-uploads
    every: 1h
    action: {kind: shell, argv: [echo, Nothing to tidy.]}
