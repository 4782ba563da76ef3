package runs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/writ-dev/writ/internal/uplink"
)

// Handler serves the uplink.
func (s *Service) Handler() http.Handler {
	// An agent's request grows a little in its envelope, and by escaping.
	const requestBytes = 6*uplink.MaxRequestBytes + 1<<20
	mux := http.NewServeMux()
	route(mux, s, uplink.VerbHello, requestBytes, s.Hello)
	route(mux, s, uplink.VerbTools, requestBytes, inShare(s, s.Tools))
	route(mux, s, uplink.VerbOpen, requestBytes, inShare(s, s.Open))
	route(mux, s, uplink.VerbGet, requestBytes, inShare(s, s.Get))
	route(mux, s, uplink.VerbPlan, requestBytes, inShare(s, s.Plan))
	route(mux, s, uplink.VerbUsage, requestBytes, inShare(s, s.Usage))
	route(mux, s, uplink.VerbDecide, requestBytes, inShare(s, s.Decide))
	route(mux, s, uplink.VerbPrecedents, requestBytes, inShare(s, s.overHTTP(precedentsTool, "precedents")))
	route(mux, s, uplink.VerbDelegate, requestBytes, inShare(s, s.Delegate))
	route(mux, s, uplink.VerbRevoke, requestBytes, inShare(s, s.Revoke))
	route(mux, s, uplink.VerbExecuted, requestBytes, s.Executed)
	route(mux, s, uplink.VerbRemember, requestBytes, inShare(s, s.Remember))
	route(mux, s, uplink.VerbRecall, requestBytes, inShare(s, s.Recall))
	route(mux, s, uplink.VerbClose, requestBytes, inShare(s, s.Close))
	route(mux, s, uplink.VerbAuthorize, requestBytes, s.observedAuthorize)
	route(mux, s, uplink.VerbSettle, uplink.MaxMessageBytes, s.observedSettle)
	route(mux, s, uplink.VerbInquire, requestBytes, s.Inquire)
	route(mux, s, uplink.VerbReport, uplink.MaxMessageBytes, s.Report)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, failure(http.StatusNotImplemented, CodeGatewayRefused, "Restart the pod, so that its gateway matches the manager.",
			"This manager does not serve %.64q.", r.URL.Path))
	})
	return mux
}

// server answers one verb of the uplink.
type server[Request, Reply any] = func(context.Context, Gateway, Request) (Reply, error)

func route[Request, Reply any](mux *http.ServeMux, s *Service, verb string, maxBytes int64, serve server[Request, Reply]) {
	mux.HandleFunc(http.MethodPost+" "+uplink.Prefix+verb, func(w http.ResponseWriter, r *http.Request) {
		gateway, err := s.authenticate(r)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes)).Decode(&request); err != nil {
			s.fail(w, r, invalid("The %s request cannot be read: %v.", verb, err))
			return
		}
		ctx, done := s.observe(r, verb, gateway)
		reply, err := serve(ctx, gateway, request)
		done(err)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		write(w, http.StatusOK, reply)
	})
}

func (s *Service) authenticate(r *http.Request) (Gateway, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	workload, err := s.cluster.Authenticate(r.Context(), token)
	if errors.Is(err, ErrUnauthenticated) {
		// 401 is kept for the user's token, since the agent can do something about that.
		err = failure(http.StatusForbidden, CodeGatewayRefused, "Create the pod again, with the label writ.dev/release.", "The gateway is refused: %v.", err)
	}
	return Gateway{Workload: workload, Features: strings.Split(r.Header.Get(uplink.FeaturesHeader), ",")}, err
}

// fail passes on a refusal. Any other error is a fault, which is logged and not shown to the agent.
func (s *Service) fail(w http.ResponseWriter, r *http.Request, err error) {
	refused, ok := errors.AsType[*uplink.Error](err)
	if !ok {
		if r.Context().Err() == nil {
			s.log.Error(err, "An uplink request failed", "path", r.URL.Path)
		}
		refused = failure(http.StatusServiceUnavailable, uplink.CodeUnavailable, "This is not a denial. Repeat the identical call later.",
			"The manager could not use its ledger or the cluster; its log says why.")
	}
	write(w, refused.Status, refused)
}

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// A gateway that misses a reply asks again.
	_ = encoder.Encode(body)
}
