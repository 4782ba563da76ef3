package uplink

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var errStreamEnded = errors.New("the connection ended")

// stream is a gateway's end of one.
type stream struct {
	frames
	ended chan struct{}
	// heard is set by every frame that arrives.
	heard atomic.Bool

	waitMutex sync.Mutex
	lastID    uint32
	waiting   map[uint32]chan []byte
}

// streamFor returns the stream to send a request of some size on, or nil if it is to be a POST.
func (c *Client) streamFor(ctx context.Context, size int) (*stream, error) {
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.stream != nil {
		select {
		case <-c.stream.ended:
			c.stream = nil
		default:
		}
	}
	if c.stream == nil && time.Now().After(c.redialAt) {
		// All who waited for this attempt share its result.
		c.stream, c.dialErr = c.dial(ctx)
		if c.stream == nil && c.dialErr == nil {
			// The manager is of an earlier release, as one may be during an upgrade.
			c.redialAt = time.Now().Add(time.Minute)
		} else if c.dialErr != nil {
			c.redialAt = time.Now().Add(10 * time.Millisecond)
		}
	}
	if c.stream == nil || size > largestRequest || c.stream.open.Load() >= mostOpen {
		return nil, c.dialErr
	}
	return c.stream, nil
}

func (c *Client) dial(ctx context.Context) (*stream, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.url, Prefix)+StreamPath, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {streamProtocol}}
	response, err := c.upgrades.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	conn, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		_ = response.Body.Close()
		return nil, nil
	}
	s := &stream{frames: frames{conn: conn, reader: bufio.NewReader(conn)}, ended: make(chan struct{}), waiting: map[uint32]chan []byte{}}
	go s.receive()
	go s.watch()
	return s, nil
}

func (s *stream) receive() {
	defer close(s.ended)
	defer s.conn.Close()
	for {
		id, data, err := s.read(MaxMessageBytes)
		if err != nil {
			return
		}
		s.heard.Store(true)
		s.waitMutex.Lock()
		reply := s.waiting[id]
		delete(s.waiting, id)
		s.waitMutex.Unlock()
		if reply != nil {
			reply <- data
		}
	}
}

// watch closes a stream that has fallen silent. A manager that vanishes closes no connection.
func (s *stream) watch() {
	const period, mostSilent = 5 * time.Second, 3
	for silent := 0; silent <= mostSilent; {
		select {
		case <-s.ended:
			return
		case <-time.After(period):
		}
		if silent++; s.heard.Swap(false) {
			silent = 0
		} else if silent == 2 {
			go s.write(0, nil, nil)
		}
	}
	_ = s.conn.Close()
}

func (s *stream) exchange(ctx context.Context, fields [requestFields]string, body []byte) (status int, reply []byte, err error) {
	s.open.Add(1)
	defer s.open.Add(-1)
	replied := make(chan []byte, 1)
	s.waitMutex.Lock()
	s.lastID = max(1, s.lastID+1)
	id := s.lastID
	s.waiting[id] = replied
	s.waitMutex.Unlock()
	s.write(id, []byte(strings.Join(fields[:], "\n")+"\n"), body)
	select {
	case reply = <-replied:
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	case <-s.ended:
		if len(replied) > 0 {
			reply = <-replied
		}
	}
	if len(reply) < 2 {
		return 0, nil, errStreamEnded
	}
	return int(binary.BigEndian.Uint16(reply)), reply[2:], nil
}
