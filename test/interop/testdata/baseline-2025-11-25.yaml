# What the suite may fail or warn of; docs/reference/mcp.md says why. An entry that passes fails the test.
server:
  # Only tools are served.
  - completion-complete
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe

  # A server's log is not passed on.
  - logging-set-level
  - tools-call-with-logging

  # A server may not ask the agent for anything.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
