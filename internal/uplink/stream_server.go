package uplink

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// Streams serves a handler of the uplink's POSTs over streams as well.
type Streams struct {
	handler http.Handler
	report  func(panicked any)
	// idle hands an exchange to a goroutine that has served one before.
	idle chan func()

	mutex   sync.Mutex
	closing chan struct{}
	served  sync.WaitGroup
}

// NewStreams returns a handler that passes every exchange to the one given. report is told of its panics.
func NewStreams(handler http.Handler, report func(panicked any)) *Streams {
	return &Streams{handler: handler, report: report, idle: make(chan func()), closing: make(chan struct{})}
}

// Close takes no more requests, and gives those in progress until ctx ends. An http.Server knows nothing of streams.
func (s *Streams) Close(ctx context.Context) {
	s.mutex.Lock()
	close(s.closing)
	s.mutex.Unlock()
	done := make(chan struct{})
	go func() { s.served.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (s *Streams) admit() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	select {
	case <-s.closing:
		return false
	default:
		s.served.Add(1)
		return true
	}
}

func (s *Streams) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != StreamPath || r.Header.Get("Upgrade") != streamProtocol {
		s.handler.ServeHTTP(w, r)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "A stream needs HTTP/1.1.", http.StatusHTTPVersionNotSupported)
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+streamProtocol+"\r\n\r\n"); err != nil {
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var exchanges sync.WaitGroup
	for stream := (&frames{conn: conn, reader: buffered.Reader}); stream.open.Load() < 2*mostOpen; {
		// A gateway is heard from every few seconds.
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		id, data, err := stream.read(2 * largestRequest)
		if err != nil {
			return
		}
		if !s.admit() {
			exchanges.Wait()
			return
		}
		stream.open.Add(1)
		exchanges.Add(1)
		exchange := func() { defer exchanges.Done(); s.serve(ctx, stream, id, data) }
		select {
		case s.idle <- exchange:
		default:
			go s.work(exchange)
		}
	}
}

// work stays a moment for further exchanges, since growing a new goroutine's stack is a twentieth of a call's work.
func (s *Streams) work(exchange func()) {
	for {
		exchange()
		select {
		case exchange = <-s.idle:
		case <-time.After(50 * time.Millisecond):
			return
		}
	}
}

func (s *Streams) serve(ctx context.Context, stream *frames, id uint32, data []byte) {
	defer s.served.Done()
	defer stream.open.Add(-1)
	defer func() {
		if panicked := recover(); panicked != nil {
			if _ = stream.conn.Close(); panicked != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too.
				s.report(panicked)
			}
		}
	}()
	fields := bytes.SplitN(data, []byte("\n"), requestFields+1)
	if len(fields) <= requestFields {
		stream.write(id, nil, nil)
		return
	}
	request := &http.Request{
		Method: http.MethodPost, URL: &url.URL{Path: Prefix + string(fields[0])}, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Authorization": {"Bearer " + string(fields[1])}, FeaturesHeader: {string(fields[2])}},
		Body:   io.NopCloser(bytes.NewReader(fields[requestFields])), ContentLength: int64(len(fields[requestFields])),
	}
	ParseTrace(string(fields[3]), string(fields[4])).Inject(request.Header)
	reply := &replyWriter{header: http.Header{}, status: http.StatusOK}
	s.handler.ServeHTTP(reply, request.WithContext(ctx))
	stream.write(id, binary.BigEndian.AppendUint16(nil, uint16(reply.status)), reply.Bytes())
}

type replyWriter struct {
	bytes.Buffer
	header http.Header
	status int
}

func (w *replyWriter) Header() http.Header    { return w.header }
func (w *replyWriter) WriteHeader(status int) { w.status = status }
