package authorize

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// decimals returns how many decimals ISO 4217 gives a currency.
func decimals(currency string) int {
	switch currency {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	}
	return 2
}

// FormatMoney writes an amount for a person, such as "INR 4200.00".
func FormatMoney(money spec.Money) string {
	places := decimals(money.Currency)
	return money.Currency + " " + big.NewRat(money.MinorUnits, int64(math.Pow10(places))).FloatString(places)
}

// ParseMoney reads an amount in rupees or dollars. It returns nil for one that the currency cannot have.
func ParseMoney(amount json.Number, currency string) *spec.Money {
	binding := pack.Amount{Currency: strings.ToUpper(currency), From: pack.Path{Fields: []string{"amount"}}}
	money, _ := readAmount(binding, map[string]any{"amount": amount})
	return money
}

func readAmount(amount pack.Amount, args map[string]any) (*spec.Money, *rejection) {
	money := &spec.Money{Currency: amount.Currency}
	if from := amount.CurrencyFrom; from != nil {
		value, _ := canon.Get(args, from.Fields)
		code, _ := value.(string)
		if money.Currency = strings.ToUpper(code); !pack.CurrencyPattern.MatchString(money.Currency) {
			return nil, refuseUnbound(*from, "a currency code such as INR")
		}
	}
	places := decimals(money.Currency)
	if amount.MinorUnits {
		places = 0
	}
	value, _ := canon.Get(args, amount.From.Fields)
	number, ok := value.(json.Number)
	if ok {
		money.MinorUnits, ok = model.Scaled(number, places)
	}
	// The bound keeps totals from overflowing.
	if !ok || money.MinorUnits > 1<<53 {
		return nil, refuseUnbound(amount.From,
			fmt.Sprintf("an amount of %s: a number, at least 0, with at most %d decimals", money.Currency, places))
	}
	return money, nil
}
