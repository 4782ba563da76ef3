package upstream_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

// payIn is a read in a run's own session.
func (s *scripted) payIn(run string) upstream.Call {
	call := s.pay(false)
	call.Session, call.Owner, call.Header = run, upstream.Owner{Run: run}, http.Header{"Authorization": {"Bearer " + run}}
	return call
}

func TestASessionEndsAfterItsLastCall(t *testing.T) {
	s, ended := newScripted(t), make(chan string, 2)
	s.on(http.MethodDelete, func(t turn) {
		ended <- t.request.Header.Get("Authorization") + " " + t.request.Header.Get(mcpwire.HeaderSession)
	})
	s.sender.Send(t.Context(), s.payIn("other"))
	s.on("tools/call", func(t turn) {
		s.sender.EndSessions(t.request.Context(), func(owner upstream.Owner) bool { return owner.Run == "closed" })
		t.result(fmt.Sprintf(`{"content":[{"type":"text","text":"%d ended"}]}`, len(ended)))
	})
	if got := s.sender.Send(t.Context(), s.payIn("closed")); text(got) != "0 ended" || len(ended) != 1 || <-ended != "Bearer closed s1" {
		t.Errorf("got %s (%v), and the server saw %v", got.Value, got.Problem, s.seen)
	}
	if runs := s.sender.SessionRuns(); !slices.Equal(runs, []string{"other"}) {
		t.Errorf("sessions are left for %q", runs)
	}
	if s.sender.Close(t.Context()); len(ended) != 1 || <-ended != "Bearer other s1" {
		t.Errorf("after Close, the server has seen %v", s.seen)
	}
}

func TestASessionThatMakesRoomIsEnded(t *testing.T) {
	const runs = 260
	s := newScripted(t)
	for run := range runs {
		s.sender.Send(t.Context(), s.payIn(strconv.Itoa(run)))
	}
	kept := len(s.sender.SessionRuns())
	if s.sender.Close(t.Context()); kept != 256 || s.count(http.MethodDelete) != runs {
		t.Errorf("%d sessions were kept, and %d ended", kept, s.count(http.MethodDelete))
	}
}

func TestASessionThatTheProbeOpenedIsEnded(t *testing.T) {
	s := newScripted(t)
	s.on("server/discover", func(t turn) {
		t.w.Header().Set(mcpwire.HeaderSession, "s0")
		t.w.WriteHeader(http.StatusBadRequest)
	})
	if got := s.sender.Send(t.Context(), s.pay(true)); text(got) != "paid" || s.count(http.MethodDelete) != 1 {
		t.Errorf("got %v, and the server saw %v", got.Problem, s.seen)
	}
}

func TestWhatAServerSendsBetweenCallsIsHeard(t *testing.T) {
	s, called, answers := newScripted(t), make(chan struct{}), make(chan mcpwire.Message)
	defer s.sender.Close(t.Context())
	s.on("response", func(t turn) { answers <- t.Message })
	s.on(http.MethodGet, func(t turn) {
		t.events(":\n\n")
		<-called
		t.send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		t.send(`{"jsonrpc":"2.0","id":"beat","method":"ping"}`)
		<-t.request.Context().Done()
	})
	s.sender.Send(t.Context(), s.payIn("run"))
	s.lists(`{"name":"pay","inputSchema":{}}`)
	close(called)
	if answer := <-answers; string(answer.ID) != `"beat"` || string(answer.Result) != "{}" {
		t.Errorf("the ping got %+v", answer)
	}
	if got := s.sender.Send(t.Context(), s.payIn("run")); got.Problem == nil || got.Problem.Code != spec.CodeDrifted {
		t.Errorf("after list_changed, got %s (%v)", got.Value, got.Problem)
	}
}

func TestProgressOnTheSessionsStreamReachesItsCall(t *testing.T) {
	s, tokens, steps := newScripted(t), make(chan string), make(chan upstream.Progress, 1)
	defer s.sender.Close(t.Context())
	s.on(http.MethodGet, func(t turn) {
		t.events(":\n\n")
		t.send(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":3,"progressToken":` + <-tokens + `}}`)
		<-t.request.Context().Done()
	})
	s.on("tools/call", func(t turn) {
		tokens <- string(t.params.Meta.ProgressToken)
		t.result(fmt.Sprintf(`{"content":[{"type":"text","text":"step %s"}]}`, (<-steps).Progress))
	})
	call := s.payIn("run")
	call.Progress = func(step upstream.Progress) { steps <- step }
	if got := s.sender.Send(t.Context(), call); text(got) != "step 3" {
		t.Errorf("got %s (%v)", got.Value, got.Problem)
	}
}
