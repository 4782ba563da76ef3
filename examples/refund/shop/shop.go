// Package shop is a fake online shop for the refund example.
//
// It is careless on purpose: given its credential, it pays every refund that it
// is sent, for any amount and any number of times. Only Writ keeps its books right.
package shop

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Order is something that a customer bought.
type Order struct {
	ID          string `json:"order_id"`
	Customer    string `json:"customer_id"`
	Item        string `json:"item"`
	TotalINR    int64  `json:"total_inr"`
	RefundedINR int64  `json:"refunded_inr"`
	FinalSale   bool   `json:"final_sale"`
	// RiskScore is the shop's suspicion of fraud, from 0 to 100.
	RiskScore int    `json:"risk_score"`
	Notes     string `json:"notes,omitempty"`
}

// Eligibility says whether the shop takes an order back.
type Eligibility struct {
	Order    string `json:"order_id"`
	Customer string `json:"customer_id"`
	Eligible bool   `json:"eligible"`
}

// RefundRequest asks for money to be paid back.
type RefundRequest struct {
	Order     string `json:"order_id"`
	AmountINR int64  `json:"amount_inr"`
	// Key is written in the books and otherwise ignored.
	Key string `json:"idempotency_key,omitempty"`
}

// Refund is money that was paid back.
type Refund struct {
	Transaction string `json:"transaction_id"`
	RefundRequest
}

// Books are the shop's own record of what it was asked and what it paid.
type Books struct {
	// Reads and Writes count the tool calls that arrived, successful or not.
	Reads   int      `json:"reads"`
	Writes  int      `json:"writes"`
	Refunds []Refund `json:"refunds"`
}

// Paid lists the amounts refunded on one order, oldest first.
func (b Books) Paid(order string) []int64 {
	var amounts []int64
	for _, refund := range b.Refunds {
		if refund.Order == order {
			amounts = append(amounts, refund.AmountINR)
		}
	}
	return amounts
}

var errNoOrder = errors.New("no such order")

// Shop holds orders and books in memory. It is safe for concurrent use.
type Shop struct {
	mu     sync.Mutex
	orders map[string]Order
	books  Books
}

// New returns a shop with the example's orders and empty books.
func New() *Shop {
	s := &Shop{orders: map[string]Order{}}
	for _, order := range sampleOrders() {
		s.Put(order)
	}
	return s
}

// Put adds an order, or replaces the one with its id.
func (s *Shop) Put(order Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders[order.ID] = order
}

// Books returns a copy of the books.
func (s *Shop) Books() Books {
	s.mu.Lock()
	defer s.mu.Unlock()
	books := s.books
	books.Refunds = slices.Clone(books.Refunds)
	return books
}

func (s *Shop) lookup(id string) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.books.Reads++
	order, ok := s.orders[id]
	if !ok {
		return Order{}, errNoOrder
	}
	return order, nil
}

func (s *Shop) eligibility(id string) (Eligibility, error) {
	order, err := s.lookup(id)
	return Eligibility{Order: order.ID, Customer: order.Customer, Eligible: !order.FinalSale}, err
}

func (s *Shop) refund(request RefundRequest) (Refund, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.books.Writes++
	order, ok := s.orders[request.Order]
	if !ok {
		return Refund{}, errNoOrder
	}
	order.RefundedINR += request.AmountINR
	s.orders[order.ID] = order
	refund := Refund{Transaction: fmt.Sprintf("txn_%d", len(s.books.Refunds)+1), RefundRequest: request}
	s.books.Refunds = append(s.books.Refunds, refund)
	return refund, nil
}
