# Version 2.0.0 of the refund example, which demands contextos.enterprise@1. See docs/reference/profiles.md.
# Apply ../refund/secret.yaml beside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../refund-document
  - release.yaml
patches:
  - target: {kind: ContextPack}
    patch: |
      - {op: replace, path: /metadata/name, value: refunds-2.0.0}
      - {op: replace, path: /spec/document/pack_meta/pack_version, value: 2.0.0}
      - {op: add, path: /spec/profiles, value: [contextos.enterprise@1]}
      - op: add
        path: /spec/dataFlow
        value:
          - {class: CONFIDENTIAL, recipients: [example-shop], processors: [example-shop], regions: [in]}
  - target: {kind: Capability}
    patch: |
      - {op: replace, path: /spec/version, value: 2.0.0}
      - {op: add, path: /spec/destination, value: {recipient: example-shop, processor: example-shop, region: in}}
replacements:
  # A Capability's name ends in its version.
  - source: {kind: ContextPack, fieldPath: spec.document.pack_meta.pack_version}
    targets:
      - select: {kind: Capability}
        fieldPaths: [metadata.name]
        options: {delimiter: "-", index: 2}
