# A Zabbix webhook media type, as in docs/senders/zabbix.md.
advice: In Zabbix, import the media type that is on this source's page.
shapes:
  # Someone acknowledged or commented on a problem in Zabbix. It may have ended by then.
  - when: body.is_update == '1'
    ignored: This is an update to a problem in Zabbix, such as an acknowledgement or a comment.

  - when: has(body.event_id) && has(body.value)
    mapping:
      name: body.name
      # A recovery carries the id of its problem.
      fingerprint: body.event_id
      status: "string(body.value) == '0' ? 'resolved' : 'firing'"
      severity: >-
        get({'0': 'info', '1': 'info', '4': 'critical', '5': 'critical'}, string(body.severity), 'warning')
      host: get(body, 'host')
      summary: get(body, 'data')
      url: >-
        get(body, 'zabbix_url').startsWith('http')
        ? '%s/tr_events.php?triggerid=%s&eventid=%s'.format([body.zabbix_url, body.trigger_id, body.event_id])
        : ''
      labels_from: get(body, 'tags')
      labels:
        trigger_id: get(body, 'trigger_id')
      annotations:
        description: get(body, 'description')
