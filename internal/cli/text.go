package cli

import (
	"fmt"

	text "github.com/writ-dev/writ/internal/visible"
)

// visible is how every verb prints what someone else wrote.
func visible(s string) string { return text.Text(s) }

// count returns such as "1 error" or "2 errors".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
