package pubsub

import "sync"

const (
	maxRecent      = 1000
	maxRecentBytes = 32 << 20
)

// recent keeps the latest messages of topics that have no subscription, for tests to read.
type recent struct {
	mu       sync.Mutex
	messages []Message
	size     int
}

func (r *recent) add(messages []Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, messages...)
	for _, message := range messages {
		r.size += message.size
	}
	for len(r.messages) > maxRecent || r.size > maxRecentBytes {
		r.size -= r.messages[0].size
		r.messages[0] = Message{} // lets go of its data
		r.messages = r.messages[1:]
	}
}

func (r *recent) of(topic string) []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []Message
	for _, message := range r.messages {
		if message.Topic == topic {
			found = append(found, message)
		}
	}
	return found
}
