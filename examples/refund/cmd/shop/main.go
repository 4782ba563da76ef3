// Command shop serves the refund example's fake shop.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/writ-dev/writ/examples/refund/shop"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Parse()
	credential := os.Getenv("SHOP_CREDENTIAL")
	if credential == "" {
		log.Fatal("set SHOP_CREDENTIAL to the bearer token that callers must send")
	}
	server := &http.Server{Addr: *listen, Handler: shop.New().Handler(credential), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("serving on %s", *listen)
	log.Fatal(server.ListenAndServe())
}
