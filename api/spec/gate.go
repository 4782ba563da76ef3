package spec

import "slices"

// Gate says who may approve under a gate id now. It may change at any time,
// and is read again when an approval is redeemed.
type Gate struct {
	// id is the gate_id that packs name. Defaults to the object's name. If two gates in a namespace have the same id,
	// neither can approve.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ID string `json:"id,omitempty"`

	// role is the role that these approvers hold. It must be the pack's
	// required_approver_role.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Role string `json:"role"`

	// users are Kubernetes usernames that may approve.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Users []string `json:"users,omitempty"`

	// groups are Kubernetes groups whose members may approve.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Groups []string `json:"groups,omitempty"`

	// quorum is how many different people must approve. Defaults to 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	// +optional
	Quorum int32 `json:"quorum,omitempty"`

	// ttl is how long a request and its approval last, from when it was made. The shorter of this and the pack's
	// ttl_seconds applies. If neither is set, it is 1h.
	// +optional
	TTL Duration `json:"ttl,omitempty"`

	// denialTTL is how long a denial refuses the same capability and arguments, from when it was given. An approver can
	// lift one sooner. Defaults to 168h.
	// +optional
	DenialTTL Duration `json:"denialTTL,omitempty"`

	// notify lists the destinations that are notified of each new request. The cluster admin must allow the origin of
	// each. If omitted, no notifications are sent.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Notify []Recipient `json:"notify,omitempty"`
}

// Recipient is one destination of a gate's messages. It has either webhook or slack.
type Recipient struct {
	// name identifies this recipient in the gate's status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// webhook gets a CloudEvent, signed as Standard Webhooks says.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`

	// slack gets a message for people, in the form of Slack's incoming webhooks.
	// +optional
	Slack *SlackWebhook `json:"slack,omitempty"`
}

// Webhook is a receiver of signed events.
type Webhook struct {
	// url is where events are posted. It may have no query and no password.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// keySecretRef holds the signing key: whsec_ and then at least 24 bytes in base64.
	KeySecretRef SecretKeyRef `json:"keySecretRef"`
}

// SlackWebhook is an incoming webhook of Slack, or of a service that takes the same messages.
type SlackWebhook struct {
	// urlSecretRef holds the webhook's URL, which is secret because anyone who knows it can post.
	URLSecretRef SecretKeyRef `json:"urlSecretRef"`
}

// Admits reports whether a person with this name and these groups may approve.
func (g Gate) Admits(user string, groups []string) bool {
	return slices.Contains(g.Users, user) ||
		slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(g.Groups, group) })
}

// EffectiveQuorum returns the quorum, or its default.
func (g Gate) EffectiveQuorum() int { return max(1, int(g.Quorum)) }

// GateByID returns the gate that has this id. It returns nil if there is none, or more than one.
func GateByID(gates []Gate, id string) *Gate {
	matches := slices.DeleteFunc(slices.Clone(gates), func(gate Gate) bool { return gate.ID != id })
	if len(matches) != 1 {
		return nil
	}
	return &matches[0]
}
