apiVersion: v2
name: roost
description: Isolated, persistent workspaces for AI agents, with a Pod for each sandbox
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
