route: {receiver: chat, group_wait: 1s}
receivers:
  - name: chat
    slack_configs:
      - api_url: http://127.0.0.1:18620/api/chat.postMessage
        channel: '#alerts'
        http_config: {authorization: {credentials: xoxb-example}}
