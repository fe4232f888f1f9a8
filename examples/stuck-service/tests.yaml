tests:
  - name: each deployment has its own cooldown
    timeline:
      - event: &orders {name: QueueNotDraining, labels: {namespace: shop, deployment: orders}}
        expect: {runs: [stuck-service namespace=shop deployment=orders]}
      - at: 2m
        event: {<<: *orders, status: resolved}
      - at: 20m
        event: *orders
        expect: {runs: []}
      - event: {name: QueueNotDraining, labels: {namespace: shop, deployment: mail}}
        expect: {runs: [stuck-service namespace=shop deployment=mail]}

  - name: the page leaves as soon as the run fails
    timeline:
      - event: {<<: *orders, severity: critical}
        expect: {messages: [chat]}
      - {at: 4m, fail: stuck-service, expect: {messages: [pager]}}

  - name: another namespace is left alone, and pages at once
    timeline:
      - event:
          name: QueueNotDraining
          severity: critical
          labels: {namespace: bank, deployment: ledger}
        expect: {runs: [], messages: [chat, pager]}
