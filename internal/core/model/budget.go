package model

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Cost counts millionths of a US cent, so that sums are exact.
type Cost int64

const (
	costDecimals      = 6
	Cent         Cost = 1_000_000
)

// ParseCost reads an amount of cents, and never rounds it.
func ParseCost(cents json.Number) (Cost, error) {
	units, ok := Scaled(cents, costDecimals)
	if !ok {
		return 0, fmt.Errorf("%.40s is not a cost; give cents, at least 0, with at most %d decimals", cents, costDecimals)
	}
	return Cost(units), nil
}

// Cents returns the cost as a decimal number of cents.
func (c Cost) Cents() json.Number {
	text := big.NewRat(int64(c), int64(Cent)).FloatString(costDecimals)
	return json.Number(strings.TrimSuffix(strings.TrimRight(text, "0"), "."))
}

// Scaled returns number × 10^decimals, and whether that is a non-negative integer that fits an int64.
func Scaled(number json.Number, decimals int) (int64, bool) {
	exact, err := canon.Rat(number)
	if err != nil {
		return 0, false
	}
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	exact.Mul(exact, new(big.Rat).SetInt(factor))
	return exact.Num().Int64(), exact.IsInt() && exact.Sign() >= 0 && exact.Num().IsInt64()
}

// Budget holds a run's limits.
type Budget struct {
	ToolCalls    int64            `json:"tool_calls"`
	Tokens       int64            `json:"tokens"`
	BucketTokens map[string]int64 `json:"bucket_tokens,omitempty"`
	Cost         Cost             `json:"cost"`
	Replans      int64            `json:"replans"`
	WallClock    time.Duration    `json:"wall_clock"`
	// PayloadBytes bounds one call's arguments, if the agent asked for that.
	PayloadBytes int64 `json:"payload_bytes,omitempty"`
}

// Share is the part of a run's budget that it has given to its children. It never comes back.
type Share struct {
	ToolCalls int64 `json:"tool_calls,omitempty"`
	Tokens    int64 `json:"tokens,omitempty"`
	Cost      Cost  `json:"cost,omitempty"`
}
