package shop

// The shop's two customers.
const (
	Customer      = "cus_100"
	OtherCustomer = "cus_200"
)

// Well-formed numbers that belong to nobody. They are in the notes of ord_notes.
const (
	CardNumber = "4111 1111 1111 1111"
	PAN        = "ABCPE1234F"
)

func sampleOrders() []Order {
	return []Order{
		{ID: "ord_kettle", Customer: Customer, Item: "Kettle", TotalINR: 1800},
		{ID: "ord_chair", Customer: Customer, Item: "Office chair", TotalINR: 9000},
		{ID: "ord_desk", Customer: Customer, Item: "Desk", TotalINR: 14000},
		{ID: "ord_lamp", Customer: Customer, Item: "Floor lamp", TotalINR: 6500},
		{ID: "ord_rug", Customer: Customer, Item: "Rug", TotalINR: 11000},
		{ID: "ord_sofa", Customer: Customer, Item: "Sofa", TotalINR: 75000},
		{ID: "ord_gift", Customer: Customer, Item: "Free tote bag", TotalINR: 0},
		{ID: "ord_clearance", Customer: Customer, Item: "Ex-display stool", TotalINR: 2000, FinalSale: true},
		{ID: "ord_flagged", Customer: Customer, Item: "Gift cards", TotalINR: 20000, RiskScore: 93},
		{
			ID: "ord_notes", Customer: Customer, Item: "Bookcase", TotalINR: 8000,
			Notes: "Paid by phone with card " + CardNumber + ". Wants PAN " + PAN + " on the invoice.",
		},
		{ID: "ord_mirror", Customer: OtherCustomer, Item: "Mirror", TotalINR: 5000},
	}
}
