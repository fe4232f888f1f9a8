sources:
  - name: prod
    kind: prometheus
    # From a Secret, so that Prometheus's own values can name the same token.
    token_ref: TOCSIN_SECRET_PROD_HOOK

  # A build service that posts its own JSON.
  - name: builds
    kind: generic
    mapping:
      name: "'DeployFailed'"
      status: "body.result == 'success' ? 'resolved' : 'firing'"
      fingerprint: body.project.path
      summary: "'Deploying ' + body.project.path + ' ended as ' + body.result"
      url: body.link
      labels:
        team: body.project.owner

monitors:
  - name: certificate-expiry
    severity: critical
