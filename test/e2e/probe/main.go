// Command probe is what the end-to-end tests run in pods, since Writ's images have no shell.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/writ-dev/writ/examples/refund/agent"
)

const usage = `Usage:
  probe                           wait for SIGTERM
  probe fetch URL [TOKEN [BODY]]  print the answer to a GET, or to a POST of BODY
  probe search PATTERN            print the files of this container, and its processes' environments, that hold PATTERN
  probe stdio                     be an MCP server on standard input and output
  probe call TOOL                 print what the gateway answers to a call over MCP
  probe traffic                   refund 1, 2, 3... rupees, until standard input ends
  probe serve [hold]              be a shop that can keep refunds waiting, and a trace collector`

func main() {
	log.SetFlags(0)
	args := append(os.Args[1:], "", "", "", "")
	var err error
	switch args[0] {
	case "":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		<-stop
	case "fetch":
		err = fetch(args[1], args[2], args[3])
	case "search":
		err = search(args[1])
	case "stdio":
		err = serveStdio()
	case "call":
		err = callTool(args[1])
	case "traffic":
		err = traffic()
	case "serve":
		err = serve(args[1] == "hold")
	default:
		log.Fatal(usage)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func fetch(url, token, body string) error {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func search(pattern string) error {
	paths, err := filepath.Glob("/proc/[0-9]*/environ")
	if err != nil {
		return err
	}
	// What cannot be read is what the agent does not have.
	_ = filepath.WalkDir("/", func(path string, entry fs.DirEntry, _ error) error {
		if slices.Contains([]string{"/proc", "/sys", "/dev"}, path) {
			return filepath.SkipDir
		}
		if entry.Type().IsRegular() && path != "/probe" {
			paths = append(paths, path)
		}
		return nil
	})
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(pattern)) {
			fmt.Println(path)
		}
	}
	return nil
}

// traffic prints each amount once it knows it to be paid. Until then it repeats the call, as agents are told to.
func traffic() error {
	support, err := agent.FromEnvironment()
	if err != nil {
		return err
	}
	var ended atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		ended.Store(true)
	}()
	for amount, giveUp := int64(1), time.Now().Add(5*time.Minute); time.Now().Before(giveUp); time.Sleep(200 * time.Millisecond) {
		results, err := support.Refund(context.Background(), "ord_sofa", amount)
		if err != nil || results[len(results)-1].Error != "" {
			log.Println(amount, results, err)
			continue
		}
		fmt.Println(amount)
		if amount++; ended.Load() {
			return nil
		}
	}
	return errors.New("a refund was never paid")
}
