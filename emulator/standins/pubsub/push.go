package pubsub

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
)

type subscription struct {
	name  string
	url   string
	queue *faults.Queue
}

// envelope is the body of a push.
type envelope struct {
	Message         pushedMessage `json:"message"`
	Subscription    string        `json:"subscription"`
	DeliveryAttempt int           `json:"deliveryAttempt"`
}

// pushedMessage holds its ID and time twice, because Pub/Sub sends each in camel case and in snake
// case.
type pushedMessage struct {
	Data             []byte            `json:"data,omitempty"`
	Attributes       map[string]string `json:"attributes,omitempty"`
	ID               string            `json:"messageId"`
	SnakeID          string            `json:"message_id"`
	PublishTime      time.Time         `json:"publishTime"`
	SnakePublishTime time.Time         `json:"publish_time"`
}

func (s *subscription) push(m Message) faults.Message {
	request := func(ctx context.Context, earlier []int) (*http.Request, error) {
		body, err := json.Marshal(envelope{
			Message:         pushedMessage{m.Data, m.Attributes, m.ID, m.ID, m.Published, m.Published},
			Subscription:    s.name,
			DeliveryAttempt: len(earlier) + 1,
		})
		if err != nil {
			return nil, err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", "application/json")
		return req, nil
	}
	return faults.Message{Size: m.size, Timeout: ackDeadline, Request: request}
}
