# A disk is nearly full. Old journal files are deleted, and someone is paged only if that is not
# enough. The job worker needs an ssh key for each host, and there, sudo for these commands.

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
  - name: full-disk
    params:
      host: {from: host, pattern: "web-[0-9]+"}
      # A value with a slash must be listed.
      mount: {from: labels.mountpoint, allow: [/, /var]}
    steps:
      - name: usage
        kind: shell
        argv: [ssh, "{{ host }}", "sudo du -xh -d 2 {{ mount }} | sort -h | tail -n 15"]
        timeout: 2m
        attach: true
      - name: trim-journal
        kind: shell
        argv: [ssh, "{{ host }}", sudo, journalctl, --vacuum-size=200M]
        timeout: 1m
      - {name: check, kind: wait, until: resolved, timeout: 5m}

rules:
  - name: full-disk
    when: event.name == 'DiskAlmostFull'
    sources: [prod]
    action: {kind: runbook, runbook: full-disk}
    hold_pages: true
    hold_for: 10m
    # A disk that fills again this soon needs a person.
    cooldown: 6h
