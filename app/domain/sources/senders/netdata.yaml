# The Netdata Agent, with the custom_sender in docs/senders/netdata.md.
advice: In health_alarm_notify.conf, use the custom_sender that is on this source's page.
shapes:
  - when: has(body.name) && has(body.chart) && has(body.status)
    mapping:
      name: body.name
      fingerprint: "'%s/%s/%s'.format([body.host, body.chart, body.name])"
      status: "body.status == 'CLEAR' ? 'resolved' : 'firing'"
      severity: "(body.status == 'CLEAR' ? get(body, 'old_status') : body.status).lower()"
      host: body.host
      summary: "get(body, 'summary', body.name) + ': ' + get(body, 'value_string')"
      url: get(body, 'goto_url')
      labels:
        chart: body.chart
        context: get(body, 'context')
        class: get(body, 'classification')
        roles: get(body, 'roles')
      annotations:
        description: get(body, 'info')
