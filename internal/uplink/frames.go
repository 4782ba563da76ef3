package uplink

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A stream carries many exchanges over one connection, at a fraction of HTTP's cost for each.
// It is an upgrade of a POST to StreamPath. Each frame is a length, an id, and that many bytes:
//
//	request: verb, token, features, traceparent and tracestate, each ended by a newline; then the body
//	reply:   the status in two bytes; then the body
//
// An empty request is a ping, and gets an empty reply. Larger requests, and any beyond the most that may be open, are POSTs.
const (
	StreamPath     = Prefix + "stream"
	streamProtocol = "writ-uplink"
	requestFields  = 5
	largestRequest = 256 << 10
	mostUnsent     = 64 << 10
	mostOpen       = 512
)

var errFrameTooLarge = errors.New("a frame is over its limit")

// frames reads and writes one end of a stream. Any goroutine may write.
type frames struct {
	conn   io.ReadWriteCloser
	reader *bufio.Reader
	// open counts the exchanges in progress.
	open atomic.Int64

	mutex    sync.Mutex
	unsent   []byte
	flushing bool
	// drained is nil unless a writer waits for unsent to be taken.
	drained chan struct{}
}

func (f *frames) read(limit int) (id uint32, data []byte, err error) {
	var head [8]byte
	if _, err := io.ReadFull(f.reader, head[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return 0, nil, errFrameTooLarge
	}
	data = make([]byte, size)
	_, err = io.ReadFull(f.reader, data)
	return binary.BigEndian.Uint32(head[4:]), data, err
}

// write sends a frame, or leaves it to whoever is sending already. A failure closes the connection, which its reader finds out.
func (f *frames) write(id uint32, head, body []byte) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	// An exchange stays open while it waits here, so an end that does not read cannot make the other hold more and more.
	for len(f.unsent) > mostUnsent {
		if f.drained == nil {
			f.drained = make(chan struct{})
		}
		drained := f.drained
		f.mutex.Unlock()
		<-drained
		f.mutex.Lock()
	}
	f.unsent = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(f.unsent, uint32(len(head)+len(body))), id)
	if f.unsent = append(append(f.unsent, head...), body...); f.flushing {
		return
	}
	f.flushing = true
	if f.open.Load() > 1 {
		// Others may be about to write, and can share the system call.
		f.mutex.Unlock()
		runtime.Gosched()
		f.mutex.Lock()
	}
	for len(f.unsent) > 0 {
		sending := f.unsent
		if f.unsent = nil; f.drained != nil {
			close(f.drained)
			f.drained = nil
		}
		f.mutex.Unlock()
		if conn, ok := f.conn.(net.Conn); ok {
			_ = conn.SetWriteDeadline(time.Now().Add(20 * time.Second))
		}
		if _, err := f.conn.Write(sending); err != nil {
			_ = f.conn.Close()
		}
		f.mutex.Lock()
	}
	f.flushing = false
}
