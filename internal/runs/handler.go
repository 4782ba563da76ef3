package runs

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
)

const repeatLater = "This is not a denial. Repeat the identical call later."

// Handler serves the uplink.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	route(mux, s, uplink.VerbHello, s.Hello)
	route(mux, s, uplink.VerbTools, inShare(s, s.Tools))
	route(mux, s, uplink.VerbOpen, inShare(s, s.Open))
	route(mux, s, uplink.VerbGet, inShare(s, s.Get))
	route(mux, s, uplink.VerbPlan, inShare(s, s.Plan))
	route(mux, s, uplink.VerbUsage, inShare(s, s.Usage))
	route(mux, s, uplink.VerbDecide, inShare(s, s.Decide))
	route(mux, s, uplink.VerbPrecedents, inShare(s, s.overHTTP(precedentsTool, "precedents")))
	route(mux, s, uplink.VerbDelegate, inShare(s, s.Delegate))
	route(mux, s, uplink.VerbRevoke, inShare(s, s.Revoke))
	route(mux, s, uplink.VerbExecuted, s.Executed)
	route(mux, s, uplink.VerbRemember, inShare(s, s.Remember))
	route(mux, s, uplink.VerbRecall, inShare(s, s.Recall))
	route(mux, s, uplink.VerbClose, inShare(s, s.Close))
	route(mux, s, uplink.VerbAuthorize, s.observedAuthorize)
	route(mux, s, uplink.VerbSettle, s.observedSettle)
	route(mux, s, uplink.VerbNextTask, s.Inquire)
	route(mux, s, uplink.VerbReport, s.Report)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, failure(http.StatusNotImplemented, CodeGatewayRefused, "Restart the pod, so that its gateway matches the manager.",
			"This manager does not serve %.64q.", r.URL.Path))
	})
	return mux
}

// server answers one verb of the uplink.
type server[Request, Reply any] = func(context.Context, Gateway, Request) (Reply, error)

func route[Request, Reply any](mux *http.ServeMux, s *Service, verb string, serve server[Request, Reply]) {
	mux.HandleFunc(http.MethodPost+" "+uplink.Prefix+verb, func(w http.ResponseWriter, r *http.Request) {
		gateway, err := s.authenticate(r)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		ctx, done := s.observe(r, verb, gateway)
		ctx, lease := s.ledger.Memory().Lease(ctx, gateway.Tenant)
		defer lease.Release()
		var request Request
		var reply Reply
		if err = s.readRequest(ctx, w, r, verb, &request); err == nil {
			// A request that finds it needs more memory gives up its locks and its turn, waits, and starts again.
			err = lease.Retry(ctx, func() (err error) {
				reply, err = serve(ctx, gateway, request)
				return err
			})
		}
		err = shed(verb, err)
		done(err)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		write(ctx, w, http.StatusOK, reply)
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
		refused = failure(http.StatusServiceUnavailable, uplink.CodeUnavailable, repeatLater,
			"The manager could not use its ledger or the cluster; its log says why.")
	}
	write(r.Context(), w, refused.Status, refused)
}

func write(ctx context.Context, w http.ResponseWriter, status int, reply any) {
	body, err := mcpwire.Encode(reply)
	lease := inflight.From(ctx)
	if err == nil && len(body) > inflight.SmallText {
		err = lease.Grow(ctx, int64(len(body)))
	}
	if err != nil {
		// A gateway that misses a reply asks again.
		panic(http.ErrAbortHandler)
	}
	if len(body) > inflight.SmallText || lease.Exclusive() {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	}
	w.Header().Set("Content-Type", "application/json")
	// The gateway takes the memory for a reply by its length.
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
