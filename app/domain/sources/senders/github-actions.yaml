# GitHub's workflow_run webhook. docs/senders/github-actions.md names the sources.
advice: In GitHub, have the webhook send only the event Workflow runs.
signature_header: X-Hub-Signature-256
recognised_by: [[action, workflow_run], [zen, hook_id]]
shapes:
  - when: >-
      body.action == 'completed'
      && body.workflow_run.conclusion in ['success', 'failure', 'timed_out', 'startup_failure']
    mapping:
      each: "[body.workflow_run]"
      name: get(body, 'workflow.name', item.name)
      # A fork's branch may have the same name as the repository's own.
      fingerprint: >-
        '%s/%s/%s/%s'.format([get(body, 'repository.full_name'), get(item, 'workflow_id', item.name),
        get(item, 'head_repository.full_name'), get(item, 'head_branch')])
      status: "item.conclusion == 'success' ? 'resolved' : 'firing'"
      severity: >-
        get(item, 'head_branch') == get(body, 'repository.default_branch')
        && get(item, 'head_repository.full_name', get(body, 'repository.full_name')) == get(body, 'repository.full_name')
        ? 'critical' : 'warning'
      summary: >-
        'The run ended with ' + item.conclusion
        + (get(item, 'head_branch') == '' ? '' : ' on ' + item.head_branch)
      url: get(item, 'html_url')
      labels:
        repository: get(body, 'repository.full_name')
        branch: get(item, 'head_branch')
        event: get(item, 'event')
      annotations:
        commit: get(item, 'head_sha')
        actor: get(item, 'actor.login')

  - when: has(body.workflow_run) && body.action != 'completed'
    ignored: The run has not ended.

  - when: has(body.workflow_run)
    ignored: The run neither failed nor succeeded. It may have been cancelled or skipped.

  - when: has(body.zen)
    ignored: This is the ping with which GitHub tests a webhook.
