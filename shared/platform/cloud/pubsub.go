package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	pubsub "cloud.google.com/go/pubsub/v2/apiv1"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
)

// maxPushSize fits Pub/Sub's largest message, 10 MB, in base64 with its attributes.
const maxPushSize = 14 << 20

// Publisher publishes to any topic. It uses the plain RPC client, since the
// batching one delays messages and works in the background, where a function
// has no CPU.
type Publisher struct {
	project string
	client  *pubsub.TopicAdminClient
}

// NewPublisher returns a Publisher. It connects on first use.
func NewPublisher(ctx context.Context, project, emulatorHost string) (*Publisher, error) {
	options, err := ClientOptions(emulatorHost)
	if err != nil {
		return nil, err
	}
	client, err := pubsub.NewTopicAdminClient(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("creating the Pub/Sub client: %w", err)
	}
	return &Publisher{project: project, client: client}, nil
}

// Publish returns once Pub/Sub has the message. The topic is a full name, or
// the ID of a topic in the publisher's project.
func (p *Publisher) Publish(ctx context.Context, topic string, data []byte, attributes map[string]string) error {
	if !strings.Contains(topic, "/") {
		topic = "projects/" + p.project + "/topics/" + topic
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := p.client.Publish(ctx, &pubsubpb.PublishRequest{
		Topic:    topic,
		Messages: []*pubsubpb.PubsubMessage{{Data: data, Attributes: attributes}},
	}, shortRetry())
	if err != nil {
		return fmt.Errorf("publishing to %s: %w", topic, err)
	}
	return nil
}

// Close closes the connection.
func (p *Publisher) Close() error { return p.client.Close() }

// DecodePush returns the message data in the body of a push request. It
// ignores every other field, since they differ between Pub/Sub and its emulator.
func DecodePush(r io.Reader) ([]byte, error) {
	var envelope struct {
		Message *struct {
			Data []byte `json:"data"`
		} `json:"message"`
	}
	if err := json.NewDecoder(io.LimitReader(r, maxPushSize)).Decode(&envelope); err != nil {
		return nil, fmt.Errorf("decoding a push envelope: %w", err)
	}
	if envelope.Message == nil {
		return nil, errors.New("decoding a push envelope: it has no message")
	}
	return envelope.Message.Data, nil
}
