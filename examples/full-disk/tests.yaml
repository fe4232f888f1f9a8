tests:
  - name: no one is paged if the cleanup frees enough
    timeline:
      - event: &full {name: DiskAlmostFull, severity: critical, host: web-1, labels: {mountpoint: /var}}
        expect: {runs: [full-disk host=web-1 mount=/var], messages: [chat]}
      - at: 3m
        event: {<<: *full, status: resolved}
        expect: {messages: [resolved chat]}
      - at: 20m
        expect: {messages: []}

  - name: the page leaves after ten minutes if it does not
    timeline:
      - {event: *full, expect: {messages: [chat]}}
      - {at: 9m, expect: {messages: []}}
      - {at: 10m, expect: {messages: [pager]}}

  - name: a disk that is not listed pages at once
    timeline:
      - event: {name: DiskAlmostFull, severity: critical, host: web-1, labels: {mountpoint: /data}}
        expect: {runs: [], messages: [chat, pager]}

  - name: the database's host is left alone
    timeline:
      - event: {name: DiskAlmostFull, host: db-1, labels: {mountpoint: /var}}
        expect: {runs: []}
