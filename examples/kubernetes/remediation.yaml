rules:
  - name: restart-stuck-consumer
    when: event.name == 'QueueNotDraining' && event.labels.deployment == 'ledger-consumer'
    sources: [prod]
    action:
      kind: shell
      argv: [kubectl, --namespace, payments, rollout, restart, deployment/ledger-consumer]
      timeout: 2m
    cooldown: 1h
    daily_cap: 2
    verify_within: 10m

  # Not live yet. `tocsin rules shadow cordon-on-disk-errors` shows what it would have done.
  - name: cordon-on-disk-errors
    mode: shadow
    when: event.name == 'NodeDiskErrors'
    action: {kind: shell}
    targets:
      node-1: [kubectl, cordon, node-1]
      node-2: [kubectl, cordon, node-2]
    require_approval: true
