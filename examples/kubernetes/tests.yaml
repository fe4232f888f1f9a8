tests:
  - name: each team gets its own alerts, and only critical ones page
    timeline:
      - event: {source: prod, name: HighLatency, labels: {team: payments}}
        expect: {messages: [payments]}
      - event: {source: prod, name: EtcdNoLeader, severity: critical}
        expect: {messages: [platform, pager]}

  - name: a dead node speaks for its pods until it is back
    timeline:
      - event: &node {source: prod, name: KubeNodeNotReady, labels: {node: node-1}}
        expect: {messages: [platform]}
      - event: {source: prod, name: KubePodNotReady, labels: {node: node-1}}
        expect: {outcome: inhibited, messages: []}
      - at: 3m
        event: {<<: *node, status: resolved}
        expect: {messages: [resolved platform, platform]}

  - name: a payments warning that no one takes on pages after an hour
    timeline:
      - event: {source: prod, name: HighLatency, labels: {team: payments}}
      - at: 59m
        expect: {messages: []}
      - at: 1h
        expect: {messages: [pager]}

  - name: a payments outage goes to whoever is on call, and then to the whole team
    starts_at: 2024-01-09T03:00:00+01:00
    timeline:
      - event: {source: prod, name: CheckoutDown, severity: critical, labels: {team: payments}}
        expect: {people: [p2]}
      - at: 15m
        expect: {people: [p1, p2]}

  - name: the consumer is restarted twice a day at most, and then a person is paged
    timeline:
      - event: &stuck
          source: prod
          name: QueueNotDraining
          labels: {team: data, deployment: ledger-consumer}
        expect: {jobs: [restart-stuck-consumer]}
      - {at: 1h, event: *stuck, expect: {jobs: [restart-stuck-consumer]}}
      - at: 2h
        event: *stuck
        expect: {outcome: capped, jobs: [], messages: [platform, pager]}

  - name: the rule on trial runs nothing
    timeline:
      - event: {source: prod, name: LedgerDatabaseOverloaded}
        expect: {outcome: notified, jobs: []}
