---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvalgates.writ.dev
spec:
  group: writ.dev
  names:
    categories:
    - writ
    kind: ApprovalGate
    listKind: ApprovalGateList
    plural: approvalgates
    shortNames:
    - wgate
    singular: approvalgate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.id
      name: Gate
      type: string
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .status.quorum
      name: Quorum
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.users
      name: Users
      priority: 1
      type: string
    - jsonPath: .spec.groups
      name: Groups
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ApprovalGate says who may approve the actions that packs put
          behind a gate id.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec names the approvers. A change also applies to requests
              that are pending.
            properties:
              denialTTL:
                description: |-
                  denialTTL is how long a denial refuses the same capability and arguments, from when it was given. An approver can
                  lift one sooner. Defaults to 168h.
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              groups:
                description: groups are Kubernetes groups whose members may approve.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 128
                type: array
              id:
                description: |-
                  id is the gate_id that packs name. Defaults to the object's name. If two gates in a namespace have the same id,
                  neither can approve.
                maxLength: 256
                type: string
              notify:
                description: |-
                  notify lists the destinations that are notified of each new request. The cluster admin must allow the origin of
                  each. If omitted, no notifications are sent.
                items:
                  description: Recipient is one destination of a gate's messages.
                    It has either webhook or slack.
                  properties:
                    name:
                      description: name identifies this recipient in the gate's status.
                      maxLength: 63
                      minLength: 1
                      type: string
                    slack:
                      description: slack gets a message for people, in the form of
                        Slack's incoming webhooks.
                      properties:
                        urlSecretRef:
                          description: urlSecretRef holds the webhook's URL, which
                            is secret because anyone who knows it can post.
                          properties:
                            key:
                              description: key is the key in its data.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      required:
                      - urlSecretRef
                      type: object
                    webhook:
                      description: webhook gets a CloudEvent, signed as Standard Webhooks
                        says.
                      properties:
                        keySecretRef:
                          description: 'keySecretRef holds the signing key: whsec_
                            and then at least 24 bytes in base64.'
                          properties:
                            key:
                              description: key is the key in its data.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        url:
                          description: url is where events are posted. It may have
                            no query and no password.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - keySecretRef
                      - url
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              quorum:
                description: quorum is how many different people must approve. Defaults
                  to 1.
                format: int32
                maximum: 128
                minimum: 1
                type: integer
              role:
                description: |-
                  role is the role that these approvers hold. It must be the pack's
                  required_approver_role.
                maxLength: 256
                minLength: 1
                type: string
              ttl:
                description: |-
                  ttl is how long a request and its approval last, from when it was made. The shorter of this and the pack's
                  ttl_seconds applies. If neither is set, it is 1h.
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              users:
                description: users are Kubernetes usernames that may approve.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 128
                type: array
            required:
            - role
            type: object
          status:
            default:
              observedGeneration: -1
            description: status is the state that the manager last observed.
            properties:
              conditions:
                description: |-
                  conditions holds Ready. An object that is not Ready also has Reconciling,
                  if it waits for something else, or Stalled, if it needs an edit.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              id:
                description: 'id is the gate_id in force: spec.id, or else the object''s
                  name.'
                maxLength: 256
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation that this status describes. It is -1
                  until the manager has seen the object.
                format: int64
                type: integer
              problems:
                description: problems lists what keeps the object from being Ready,
                  up to 256 things.
                items:
                  description: Problem is one thing that keeps an object from being
                    Ready.
                  properties:
                    message:
                      description: message says what is wrong, and what to do.
                      maxLength: 1024
                      type: string
                    path:
                      description: path is the field that it concerns, such as spec.active.pack.
                      maxLength: 1024
                      type: string
                    reason:
                      description: reason is the kind of problem, as a condition would
                        name it.
                      maxLength: 64
                      type: string
                  required:
                  - message
                  - path
                  - reason
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              quorum:
                description: quorum is how many different people must approve.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
