"""Sandboxes as the Pods of a Kubernetes cluster."""
