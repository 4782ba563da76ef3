package person_test

import (
	"testing"

	"github.com/writ-dev/writ/internal/core/person"
)

func TestSame(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"asha@shop.example", "Asha@SHOP.example", true},
		{"asha@shop.example", "oidc:asha@shop.example", true},
		{"okta:asha", "oidc:corp:Asha", true},
		{"u-17", "https://id.example:8443/realms/shop#u-17", true},
		{"oidc:auth0|17", "https://id.example/#auth0|17", true},
		{"f:4e1c:asha", "https://id.example#f:4e1c:asha", true},
		{`CORP\asha`, "asha", true},
		{"arn:aws:sts::1:assumed-role/Staff/asha@shop.example", "asha@shop.example", true},
		{"ren\u00e9e", "rene\u0301e ", true},
		{"a_x.example#EXT#@shop.example", "https://sts.example/t/#a_x.example#EXT#@shop.example", true},
		{"system:serviceaccount:shop:agent", "system:serviceaccount:shop:agent", true},

		{"asha@shop.example", "asha@bank.example", false},
		{"asha@shop.example", "basha@shop.example", false},
		{"lead", "second-lead", false},
		{"github|17", "google|17", false},
		{"a_x.example#EXT#@shop.example", "b_y.example#EXT#@shop.example", false},
		{"https://asha.example/", "https://ravi.example/", false},
		{"system:serviceaccount:shop:agent", "system:serviceaccount:bank:agent", false},
		{"system:serviceaccount:shop:agent", "agent", false},
		{"", "", false},
	} {
		if person.Same(c.a, c.b) != c.same || person.Same(c.b, c.a) != c.same {
			t.Errorf("Same(%q, %q) is not %t both ways", c.a, c.b, c.same)
		}
	}
}

func FuzzSame(f *testing.F) {
	f.Add("oidc:asha@shop.example", "https://id.example#Asha@shop.example", `CORP\asha@shop.example`)
	f.Fuzz(func(t *testing.T, a, b, c string) {
		if person.Same(a, b) != person.Same(b, a) || person.Same(a, b) && person.Same(b, c) && !person.Same(a, c) {
			t.Errorf("%q, %q and %q are not sorted into people consistently", a, b, c)
		}
	})
}
