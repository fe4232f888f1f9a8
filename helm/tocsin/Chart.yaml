apiVersion: v2
name: tocsin
description: Alerting and guarded remediation that loses nothing and explains every decision.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
