# CloudWatch alarms, through an SNS subscription. docs/senders/cloudwatch.md names the sources.
advice: Subscribe the hook to an SNS topic, with the protocol HTTPS.
recognised_by:
  - [Type, TopicArn, MessageId]
  - [AlarmName, NewStateValue]
  - [detail-type, detail, resources]
# Whoever opens UnsubscribeURL ends the subscription.
secret_fields: [unsubscribeurl]
confirmation: {field: SubscribeURL, alert: Confirm the SNS subscription}
shapes:
  - when: has(json.decode(body.Message).AlarmName)
    mapping: &alarm
      each: "[json.decode(body.Message)]"
      name: item.AlarmName
      # Older alarms send no ARN.
      fingerprint: >-
        '%s/%s/%s'.format([get(item, 'AWSAccountId'), get(item, 'Region'), item.AlarmName])
      status: "item.NewStateValue == 'OK' ? 'resolved' : 'firing'"
      severity: "item.NewStateValue == 'INSUFFICIENT_DATA' ? 'warning' : 'critical'"
      summary: get(item, 'NewStateReason')
      # SNS does not keep messages in order.
      starts_at: "item.NewStateValue == 'ALARM' ? get(item, 'StateChangeTime') : ''"
      ends_at: "item.NewStateValue == 'OK' ? get(item, 'StateChangeTime') : ''"
      labels_from: get(item, 'Trigger.Dimensions')
      labels:
        account: get(item, 'AWSAccountId')
        region: get(get(item, 'AlarmArn').split(':'), '3', get(item, 'Region'))
        namespace: get(item, 'Trigger.Namespace')
        metric: get(item, 'Trigger.MetricName')
      annotations:
        description: get(item, 'AlarmDescription')
        alarm_arn: get(item, 'AlarmArn')

  # With raw message delivery, the alarm comes without its envelope.
  - when: has(body.AlarmName)
    mapping: {<<: *alarm, each: "[body]"}

  # An EventBridge rule sends other field names. They are renamed, so that `item` is the same.
  - when: >-
      get(has(body.Message) ? json.decode(body.Message) : body, 'detail-type')
      == 'CloudWatch Alarm State Change'
    mapping:
      <<: *alarm
      each: >-
        [has(body.Message) ? json.decode(body.Message) : body].map(change, {
          'AlarmName': change.detail.alarmName,
          'AlarmDescription': get(change, 'detail.configuration.description'),
          'AlarmArn': get(change, 'resources.0'),
          'AWSAccountId': get(change, 'account'),
          'Region': get(change, 'region'),
          'NewStateValue': change.detail.state.value,
          'NewStateReason': get(change, 'detail.state.reason'),
          'StateChangeTime': get(change, 'detail.state.timestamp', get(change, 'time')),
          'Trigger': {
            'Namespace': get(change, 'detail.configuration.metrics.0.metricStat.metric.namespace'),
            'MetricName': get(change, 'detail.configuration.metrics.0.metricStat.metric.name'),
            'Dimensions': get(change, 'detail.configuration.metrics.0.metricStat.metric.dimensions')
          }
        })

  - when: body.Type == 'SubscriptionConfirmation'
    one_shot: true
    mapping:
      name: "'Confirm the SNS subscription'"
      fingerprint: body.MessageId
      severity: "'warning'"
      summary: >-
        'SNS sends no alarms until you confirm. The link is on the page of this source.'
      labels: &topic {topic: body.TopicArn}

  - when: body.Type == 'UnsubscribeConfirmation'
    one_shot: true
    mapping:
      name: "'The SNS subscription was removed'"
      fingerprint: body.MessageId
      severity: "'warning'"
      summary: "'No more alarms arrive from this topic. Subscribe the hook again if you need them.'"
      labels: *topic

  # Anything else that is published to the topic.
  - when: body.Type == 'Notification'
    one_shot: true
    mapping:
      name: get(body, 'Subject', 'Message to ' + body.TopicArn.extract('[^:]*$'))
      fingerprint: body.MessageId
      summary: body.Message
      labels: *topic
