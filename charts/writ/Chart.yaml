apiVersion: v2
name: writ
description: Governs what AI agents do, from inside Kubernetes.
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [agents, mcp, policy, approvals, audit]
