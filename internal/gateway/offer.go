package gateway

// Offer is a tool as a model's API takes it.
type Offer struct {
	Name, Description string
	Schema            map[string]any // of its arguments
}

// Offers describes the tools that the session's briefing names.
func (s *Session) Offers() []Offer {
	var offers []Offer
	for _, name := range s.offered() {
		t := findTool(name)
		offers = append(offers, Offer{t.name, t.description, t.schema()})
	}
	return offers
}
