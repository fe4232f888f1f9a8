# Sentry's integration webhooks. docs/senders/sentry.md names the sources.
advice: In the Sentry integration, turn on Alert Rule Action and the issue webhook only.
recognised_by: [[action, installation, data], [project_slug, event]]
shapes:
  - when: has(body.data.metric_alert)
    mapping:
      each: "[body.data.metric_alert.alert_rule]"
      name: item.name
      fingerprint: "'metric-' + string(item.id)"
      status: "body.action == 'resolved' ? 'resolved' : 'firing'"
      severity: "body.action == 'warning' ? 'warning' : 'critical'"
      summary: get(body.data, 'description_text')
      url: get(body.data, 'web_url')
      labels:
        project: get(item, 'projects', []).join(',')
        environment: get(item, 'environment')

  # An issue alert, or the error webhook.
  - when: has(body.data.event) || has(body.data.error)
    mapping:
      each: "[has(body.data.event) ? body.data.event : body.data.error]"
      name: item.title
      fingerprint: "'issue-' + string(get(item, 'issue_id', get(item, 'issue_url').extract('([0-9]+)/?$')))"
      severity: get(item, 'level')
      summary: get(item, 'message', get(item, 'culprit'))
      url: get(item, 'web_url')
      labels_from: get(item, 'tags')
      labels:
        project: get(item, 'url').extract('/projects/[^/]+/([^/]+)/')
      annotations:
        rule: get(body.data, 'triggered_rule')

  - when: has(body.data.issue) && body.action in ['created', 'unresolved', 'resolved', 'archived', 'ignored']
    mapping: &issue
      each: "[body.data.issue]"
      name: item.title
      fingerprint: "'issue-' + string(item.id)"
      status: "body.action in ['created', 'unresolved'] ? 'firing' : 'resolved'"
      severity: get(item, 'level')
      summary: get(item, 'culprit')
      url: get(item, 'web_url', get(item, 'permalink'))
      labels:
        project: get(item, 'project.slug')

  # An activity alert, which a rule sends when something happens to an issue.
  - when: has(body.data.issue) && body.action == 'triggered'
    mapping:
      <<: *issue
      status: "get(item, 'status') in ['resolved', 'ignored'] ? 'resolved' : 'firing'"

  # The older WebHooks plugin, which never says that an issue is resolved.
  - when: has(body.event) && has(body.project_slug)
    mapping:
      name: get(body.event, 'title', get(body, 'message'))
      fingerprint: "'issue-' + string(body.id)"
      severity: get(body, 'level')
      summary: get(body, 'message', get(body, 'culprit'))
      url: get(body, 'url')
      labels_from: get(body.event, 'tags')
      labels:
        project: body.project_slug

  # What an alert rule sends is left out: in a shape that is not known, it must be refused.
  - when: has(body.installation) && !(body.action in ['triggered', 'critical', 'warning'])
    ignored: This is other news from Sentry, such as an assignment, a comment or the installation.
