"""Readers of Kubernetes and Incus."""
