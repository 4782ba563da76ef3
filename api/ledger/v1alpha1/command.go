package v1alpha1

// VersionAbsent is the ifResourceVersion to send for an object that was shown not to exist.
const VersionAbsent = "absent"

// CommandOptions make a command safe to send from a page that may be out of date, and to send twice.
type CommandOptions struct {
	// ifResourceVersion is the metadata.resourceVersion of the object as it was shown. If the object has changed
	// since, the command is refused with the cause "changed". Omitted, the command acts on the object as it is.
	// +optional
	IfResourceVersion string `json:"ifResourceVersion,omitempty"`

	// idempotencyKey is any random text. If the same user sends the same command with it again, that succeeds
	// and changes nothing, whatever has happened since. Omitted, each request is a new command.
	// +optional
	IdempotencyKey string `json:"idempotencyKey,omitempty"`
}

// Options returns the options of the command that embeds them.
func (o CommandOptions) Options() CommandOptions { return o }
