# Lets an overlay's `images` rename the gateway's image too, which the manager gets in a variable.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
