package authorize

import (
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// exposureOf returns the most that some capabilities can show.
func exposureOf(pin *pack.Pin, capabilities []string) model.Exposure {
	most := model.Exposure{Redacted: len(pin.Pack.Redactions) > 0}
	if len(pin.Pack.Spec.DataFlow) == 0 {
		return most
	}
	for _, capability := range capabilities {
		if tool := pin.Tool(capability); tool != nil {
			most.Class = model.HigherClass(most.Class, ClassOf(tool))
		} else if capability == RecallCapability {
			most.Class = model.HighestClass()
		}
	}
	return most
}
