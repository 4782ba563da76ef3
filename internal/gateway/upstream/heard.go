package upstream

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// heard is what the responses to one call, of which MCP has several, say about later calls.
type heard struct {
	unauthorized atomic.Bool
	// retryAfterSeconds is that of the last response.
	retryAfterSeconds atomic.Int64
}

type heardKey struct{}

// listen notes the responses to all requests that are made with the context.
func listen(ctx context.Context) (context.Context, *heard) {
	h := &heard{}
	return context.WithValue(ctx, heardKey{}, h), h
}

func hear(ctx context.Context, response *http.Response) {
	h, listening := ctx.Value(heardKey{}).(*heard)
	if !listening {
		return
	}
	if response.StatusCode == http.StatusUnauthorized {
		h.unauthorized.Store(true)
	}
	h.retryAfterSeconds.Store(retryAfter(response))
}

// retryAfter returns the seconds that an answer which is not a success asks its caller to wait, or 0.
func retryAfter(response *http.Response) int64 {
	const most = 7 * 24 * 60 * 60
	if response.StatusCode < http.StatusBadRequest && response.StatusCode != http.StatusAccepted {
		return 0
	}
	text := response.Header.Get("Retry-After")
	seconds, _ := strconv.ParseInt(text, 10, 64)
	if until, err := http.ParseTime(text); err == nil {
		seconds = int64(math.Ceil(time.Until(until).Seconds()))
	}
	return min(max(seconds, 0), most)
}
