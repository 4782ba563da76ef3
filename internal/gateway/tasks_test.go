package gateway_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"github.com/writ-dev/writ/internal/gateway"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
)

// scriptedManager gives its replies in order, and then stops the gateway. It notes each request's verb.
type scriptedManager struct {
	replies []any
	verbs   []string
	done    func()
}

func (m *scriptedManager) RoundTrip(request *http.Request) (*http.Response, error) {
	if m.verbs = append(m.verbs, path.Base(request.URL.Path)); len(m.verbs) > len(m.replies) {
		m.done()
		return nil, context.Canceled
	}
	reply := httptest.NewRecorder()
	err := json.NewEncoder(reply).Encode(m.replies[len(m.verbs)-1])
	return reply.Result(), err
}

func TestAGatewayAsksForTasksWhenItIsToldToOrItsManagerIsOlder(t *testing.T) {
	t.Parallel()
	const hello, next, executed = uplink.VerbHello, uplink.VerbNextTask, uplink.VerbExecuted
	execution := uplink.Task{Execution: &uplink.Execution{}}
	for name, c := range map[string]struct {
		replies []any
		want    []string
	}{
		"no task": {[]any{uplink.Hello{}, uplink.Hello{Waited: true, Pin: "new"}}, []string{hello, hello, hello}},
		"a task": {
			[]any{uplink.Hello{}, uplink.Hello{Waited: true, HasTask: true}, execution, nil, uplink.Task{PauseMS: 1 << 30}},
			[]string{hello, hello, next, executed, next, hello},
		},
		"an older manager": {[]any{uplink.Hello{}, uplink.Hello{}, uplink.Task{PauseMS: 1}}, []string{hello, hello, next, hello}},
	} {
		ctx, stop := context.WithCancel(t.Context())
		manager := &scriptedManager{replies: c.replies, done: stop}
		sidecar := gateway.New(uplink.NewLocalClient(manager), inflight.DefaultGatewayLimit, slog.New(slog.DiscardHandler))
		if must(0, sidecar.Serve(ctx, must(net.Listen("tcp", "127.0.0.1:0")))); !slices.Equal(manager.verbs, c.want) {
			t.Errorf("%s: the gateway sent %v, want %v", name, manager.verbs, c.want)
		}
	}
}
