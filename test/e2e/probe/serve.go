package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/writ-dev/writ/examples/refund/shop"
)

// serve logs what arrives, for the tests to read. With hold, refunds wait for GET /release.
func serve(hold bool) error {
	books := shop.New().Handler(os.Getenv("SHOP_CREDENTIAL"))
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	if !hold {
		release()
	}
	mux := http.NewServeMux()
	mux.Handle("/", books)
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		log.Println("A refund arrived in the trace", r.Header.Get("Traceparent"))
		<-released
		books.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /release", func(http.ResponseWriter, *http.Request) { release() })
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		// In hex, a trace's id reads as it does in a traceparent.
		spans, _ := io.ReadAll(r.Body)
		fmt.Printf("%x\n", spans)
	})
	return (&http.Server{Addr: ":8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
}
