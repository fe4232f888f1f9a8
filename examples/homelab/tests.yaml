tests:
  - name: a media server that keeps falling over is restarted every half hour at most
    timeline:
      - event: &media {source: check, name: media, host: media.lan}
        expect: {outcome: queued, jobs: [restart-media], messages: [phone]}
      - at: 2m
        event: {<<: *media, status: resolved}
        expect: {messages: [resolved phone]}
      - at: 10m
        event: *media
        expect: {outcome: cooldown, jobs: [], messages: [phone]}
      - at: 30m
        expect: {jobs: [restart-media], messages: []}

  - name: nothing is pruned without a word from the phone
    timeline:
      - event: &disk {source: scripts, name: DiskFull, host: nas}
        expect: {outcome: awaiting_approval, jobs: [prune-images]}
      - at: 1m
        reject: prune-images
      - at: 1h
        event: *disk
        expect: {jobs: []}

  - name: a missed backup nags until it is acknowledged
    timeline:
      - event: &backup {source: heartbeat, name: backup, severity: critical}
        expect: {messages: [phone]}
      - at: 4h
        expect: {messages: [reminder phone, reminder phone]}
      - acknowledge: *backup
      - at: 20h
        expect: {messages: []}

  - name: updates wake no one, unless something stays down
    starts_at: 2027-01-10T04:10:00+01:00
    timeline:
      - event: {source: kuma, name: Wiki}
        expect: {outcome: silenced, messages: []}
      - at: 20m
        expect: {messages: [phone]}
