package target

// Payload is a request's body or a message's data. At most one field is set.
type Payload struct {
	Text   string
	Binary []byte
}

// Size is the payload's length in bytes.
func (p Payload) Size() int { return len(p.Text) + len(p.Binary) }

// Payload returns the body or the data.
func (t Target) Payload() Payload {
	switch {
	case t.HTTP != nil:
		return Payload{t.HTTP.Body, t.HTTP.BodyBase64}
	case t.PubSub != nil:
		return Payload{t.PubSub.Data, t.PubSub.DataBase64}
	}
	return Payload{}
}

// MapPayload returns a copy of t with what change makes of its body or data.
func (t Target) MapPayload(change func(Payload) Payload) Target {
	t, p := t.clone(), change(t.Payload())
	switch {
	case t.HTTP != nil:
		t.HTTP.Body, t.HTTP.BodyBase64 = p.Text, p.Binary
	case t.PubSub != nil:
		t.PubSub.Data, t.PubSub.DataBase64 = p.Text, p.Binary
	}
	return t
}
