package authorize

import "github.com/writ-dev/writ/internal/core/redact"

// checkMarkers refuses a write that would put a redaction's marker in place of the value that it hid.
func (a *Action) checkMarkers() *finding {
	if !a.Progress.Redacted || !a.tool.IsWrite() {
		return nil
	}
	marker := redact.FindMarker(a.pack.Redactions, a.args)
	if marker == "" {
		return nil
	}
	return refuse(CodeRedactedArgument, "", "The arguments hold %s, which stands for a value that Writ hid from you. Sending it could overwrite that value.", marker).
		fix("Do not just drop it from a call that replaces a whole record or file: that erases the value too. " +
			"Use a call that changes only other parts, or tell the user that you cannot. If you only quote it in new text, reword that.")
}
