# In the chart: workers.jobs.serviceAccount:
#   {enabled: true, namespaces: [payments], verbs: [restart, scale]}
rules:
  - name: restart-stuck-consumer
    when: event.name == 'QueueNotDraining' && event.labels.deployment == 'ledger-consumer'
    sources: [prod]
    action:
      kind: kubernetes
      verb: restart
      namespace: payments
      object: deployment/ledger-consumer
    cooldown: 1h
    daily_cap: 2
    verify_within: 10m

  # Not live yet. `tocsin rules shadow stop-exports` shows what it would have done.
  - name: stop-exports
    mode: shadow
    when: event.name == 'LedgerDatabaseOverloaded'
    action:
      kind: kubernetes
      verb: scale
      namespace: payments
      object: deployment/ledger-export
      replicas: 0
    require_approval: true
