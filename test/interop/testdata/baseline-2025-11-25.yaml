# What the suite may fail or warn of; docs/reference/mcp.md says why. An entry that passes fails the test.
server:
  # A server's log is not passed on.
  - logging-set-level
  - tools-call-with-logging

  # A server may not ask the agent for anything.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
