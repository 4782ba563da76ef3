// Package retail tests examples/retail with conversations from τ-bench's retail domain.
package retail
