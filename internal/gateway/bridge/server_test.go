package bridge_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test's program is also the server, in the manner that this variable names.
const mannerVariable = "BRIDGE_TEST_SERVER"

func TestMain(m *testing.M) {
	switch manner := os.Getenv(mannerVariable); manner {
	case "":
		m.Run()
	case "child":
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Minute)
	default:
		(&server{manner: manner}).serve()
	}
}

type server struct {
	manner string
	count  int
	// held is the id of a call that waits for another message.
	held json.RawMessage
}

type request struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Params struct {
		Name      string
		Arguments struct{ Text string }
		RequestID json.RawMessage
		Meta      map[string]json.RawMessage `json:"_meta"`
	}
}

func (s *server) serve() {
	fmt.Print("\uFEFFStarting up...\r\n\n{\"level\": \"info\", \"id\": 1}\n")
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			panic(err)
		}
		s.handle(r)
	}
}

func reply(id json.RawMessage, result string) {
	fmt.Printf(`{"result": %s, "jsonrpc": "2.0", "id": %s}`+"\r\n", result, id)
}

func say(id json.RawMessage, text any) {
	quoted, _ := json.Marshal(fmt.Sprint(text))
	reply(id, fmt.Sprintf(`{"content": [{"type": "text", "text": %s}]}`, quoted))
}

func (s *server) handle(r request) {
	switch {
	case s.manner == "stateless" && r.Params.Meta["io.modelcontextprotocol/protocolVersion"] == nil:
		fmt.Printf(`{"jsonrpc": "2.0", "id": %s, "error": {"code": -32602, "message": "no version"}}`+"\n", r.ID)
	case r.Method == "server/discover":
		reply(r.ID, `{"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}`)
	case r.Method == "initialize":
		reply(r.ID, `{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}`)
	case r.Method == "tools/list":
		var tools []string
		for name := range strings.FieldsSeq("count pid echo env progress ask crash deaf huge nan half hold release spawn") {
			tools = append(tools, fmt.Sprintf(`{"name": %q, "inputSchema": {}}`, name))
		}
		reply(r.ID, `{"tools": [`+strings.Join(tools, ",")+`]}`)
	case r.Method == "notifications/cancelled":
		fmt.Fprintln(os.Stderr, "cancelled the held call:", string(r.Params.RequestID) == string(s.held))
	case r.Method == "" && r.Result != nil:
		say(s.held, "pong")
	case r.Method == "tools/call":
		s.call(r)
	}
}

func (s *server) call(r request) {
	switch text := r.Params.Arguments.Text; r.Params.Name {
	case "count":
		s.count++
		say(r.ID, s.count)
	case "pid":
		say(r.ID, os.Getpid())
	case "echo":
		say(r.ID, text)
	case "env":
		fmt.Fprintln(os.Stderr, "my key is", os.Getenv("KEY"))
		say(r.ID, os.Environ())
	case "progress":
		for i := range 100 {
			fmt.Printf(`{"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": %s, "progress": %d}}`+"\n",
				r.Params.Meta["progressToken"], i)
		}
		say(r.ID, "done")
	case "ask":
		// A server's ids are its own, and may equal the client's.
		s.held = r.ID
		fmt.Printf(`{"jsonrpc": "2.0", "method": "ping", "id": %s}`+"\n", r.ID)
	case "crash":
		os.Exit(3)
	case "deaf":
		_ = os.Stdin.Close()
		say(r.ID, os.Getpid())
		time.Sleep(time.Minute)
	case "huge":
		_, _ = io.WriteString(os.Stdout, `{"result": {"id": "not this", "text": "`+strings.Repeat("x", 17<<20))
		fmt.Printf(`"}, "jsonrpc": "2.0", "id": %s}`+"\n", r.ID)
	case "nan":
		fmt.Printf(`{"jsonrpc": "2.0", "id": %s, "result": {"structuredContent": NaN}}`+"\n", r.ID)
	case "half":
		reply(r.ID, `{"content": [{"type": "text", "text": "`+os.Getenv("KEY")+` \ud83c"}]}`)
	case "hold":
		s.held = r.ID
		fmt.Fprintln(os.Stderr, "holding")
	case "notify":
		say(r.ID, "done")
		fmt.Println(`{"jsonrpc": "2.0", "method": "notifications/resources/updated"}`)
	case "release":
		say(r.ID, "released")
		say(s.held, "held")
	case "spawn":
		child := exec.Command(os.Args[0])
		child.Env, child.Stdout = []string{mannerVariable + "=child"}, os.Stdout
		if err := child.Start(); err != nil {
			panic(err)
		}
		say(r.ID, child.Process.Pid)
	}
}
