package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// localDoor admits the one browser that brought the token.
type localDoor struct {
	token, session, cookie string
	used                   atomic.Bool
}

// NewLocal returns a console that acts as config's user, and the link that lets one browser in.
func NewLocal(config *rest.Config, namespace string, address net.Addr) (c *Console, link string, err error) {
	_, port, err := net.SplitHostPort(address.String())
	if err != nil {
		return nil, "", err
	}
	// A host's cookies are shared by all its ports.
	door := &localDoor{token: rand.Text(), session: rand.Text(), cookie: "writ-" + port}
	if c, err = newConsole(config, door, address.String(), "localhost:"+port); err != nil {
		return nil, "", err
	}
	c.home = namespace
	c.mux.HandleFunc("GET /enter", door.enter)
	return c, "http://" + address.String() + "/enter?token=" + door.token, nil
}

func (d *localDoor) enter(w http.ResponseWriter, r *http.Request) {
	if same(r.FormValue("token"), d.token) && d.used.CompareAndSwap(false, true) {
		http.SetCookie(w, &http.Cookie{Name: d.cookie, Value: d.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	} else if _, admitted := d.admit(w, r); !admitted {
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (d *localDoor) admit(w http.ResponseWriter, r *http.Request) (*person, bool) {
	if cookie, err := r.Cookie(d.cookie); err == nil && same(cookie.Value, d.session) {
		return nil, true
	}
	tell(w, http.StatusUnauthorized, message{
		Title: "Open the link from your terminal",
		Text:  "The link that kubectl writ ui printed lets in one browser, once. For another, run the command again.",
	})
	return nil, false
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
