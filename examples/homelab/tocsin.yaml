# One server, a phone, and a nightly backup. Start with: tocsin up --config examples/homelab

sources:
  - name: scripts
    kind: generic
    resolve_after: 24h
  - name: kuma
    kind: uptime-kuma

channels:
  - name: phone
    kind: ntfy
    # On a public server, whoever knows the topic can read it.
    topic_ref: TOCSIN_SECRET_NTFY_TOPIC
    min_severity: warning
    approvals: true

checks:
  - name: media
    kind: http
    targets: [http://media.lan:8096/health]
    interval: 1m

heartbeats:
  - name: backup
    cron: 30 2 * * *
    timezone: Europe/Paris
    grace: 2h

rules:
  - name: restart-media
    when: event.source == 'check' && event.name == 'media'
    action:
      kind: shell
      argv: [systemctl, restart, jellyfin]
    cooldown: 30m
    daily_cap: 3
    verify_within: 5m

  - name: prune-images
    when: event.name == 'DiskFull'
    sources: [scripts]
    action:
      kind: shell
      argv: [docker, image, prune, --all, --force]
    require_approval: true

escalations:
  - name: nag
    when: event.severity == 'critical'
    remind_every: 2h

windows:
  - name: updates
    comment: Unattended upgrades restart things.
    cron: 0 4 * * 0
    until: "04:30"
    timezone: Europe/Paris
    matchers:
      - {field: source, op: =~, value: check|kuma}
