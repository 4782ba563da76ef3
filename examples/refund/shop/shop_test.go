package shop

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// Other tests conclude from these books that Writ paid once, which means
// something only if the shop by itself would have paid twice.
func TestPaysWhoeverHasTheCredentialEveryTime(t *testing.T) {
	shop := New()
	handler := shop.Handler("right")
	for _, try := range []struct {
		credential string
		want       int
	}{{"", 401}, {"wrong", 401}, {"right", 200}, {"right", 200}} {
		request := httptest.NewRequest(http.MethodPost, "/refunds",
			strings.NewReader(`{"order_id": "ord_kettle", "amount_inr": 1200, "idempotency_key": "same"}`))
		request.Header.Set("Authorization", "Bearer "+try.credential)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		if response.Code != try.want {
			t.Errorf("with credential %q: status %d, want %d", try.credential, response.Code, try.want)
		}
	}
	if paid := shop.Books().Paid("ord_kettle"); !slices.Equal(paid, []int64{1200, 1200}) {
		t.Errorf("paid %v, want 1200 twice", paid)
	}
}
