# Gatus's custom alerting provider, with the body in docs/senders/gatus.md.
advice: In Gatus, use the custom provider that is on this source's page.
shapes:
  - when: has(body.endpoint) && has(body.state)
    mapping:
      name: body.endpoint
      fingerprint: "get(body, 'group') + '/' + body.endpoint"
      status: "body.state == 'RESOLVED' ? 'resolved' : 'firing'"
      severity: get(body, 'severity', 'critical')
      instance: get(body, 'url')
      summary: >-
        body.state == 'RESOLVED' ? body.endpoint + ' is healthy again'
        : get(body, 'description', body.endpoint + ' is failing')
      labels:
        group: get(body, 'group')
