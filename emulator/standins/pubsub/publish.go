package pubsub

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
)

// The documented limits of one publish request.
const (
	maxRequestSize        = 10_000_000
	maxMessages           = 1000
	maxAttributes         = 100
	maxAttributeNameSize  = 256
	maxAttributeValueSize = 1024
)

var topicPattern = regexp.MustCompile(`^projects/[^/]+/topics/[A-Za-z][A-Za-z0-9._~+%-]{2,254}$`)

// Message is a published message.
type Message struct {
	ID         string
	Topic      string
	Data       []byte
	Attributes map[string]string
	Published  time.Time

	size int
}

func (t *topics) Publish(_ context.Context, req *pubsubpb.PublishRequest) (*pubsubpb.PublishResponse, error) {
	if err := checkRequest(req); err != nil {
		return nil, err
	}
	now, count := time.Now().UTC(), len(req.GetMessages())
	messages, ids := make([]Message, count), make([]string, count)
	for i, m := range req.GetMessages() {
		ids[i] = strconv.FormatInt(t.lastID.Add(1), 10)
		messages[i] = Message{ids[i], req.GetTopic(), m.GetData(), m.GetAttributes(), now, proto.Size(m)}
	}

	if subscription, ok := t.subscriptions[req.GetTopic()]; ok {
		pushes := make([]faults.Message, count)
		for i, message := range messages {
			pushes[i] = subscription.push(message)
		}
		if err := t.sender.Send(subscription.queue, pushes...); err != nil {
			return nil, err
		}
	} else {
		t.recent.add(messages)
	}
	t.published.Add(int64(count))
	return &pubsubpb.PublishResponse{MessageIds: ids}, nil
}

func checkTopic(topic string) error {
	if !topicPattern.MatchString(topic) {
		return status.Errorf(codes.InvalidArgument, "topic: %q is not projects/PROJECT/topics/TOPIC", topic)
	}
	return nil
}

func checkRequest(req *pubsubpb.PublishRequest) error {
	if err := checkTopic(req.GetTopic()); err != nil {
		return err
	}
	if count := len(req.GetMessages()); count == 0 || count > maxMessages {
		return status.Errorf(codes.InvalidArgument, "messages: a request holds 1 to %d", maxMessages)
	}
	if size := proto.Size(req); size > maxRequestSize {
		return status.Errorf(codes.InvalidArgument, "messages: the request is %d bytes; the limit is %d", size, maxRequestSize)
	}
	for i, m := range req.GetMessages() {
		if len(m.GetData()) == 0 && len(m.GetAttributes()) == 0 {
			return status.Errorf(codes.InvalidArgument, "messages[%d]: needs data or an attribute", i)
		}
		if len(m.GetAttributes()) > maxAttributes {
			return status.Errorf(codes.InvalidArgument, "messages[%d].attributes: the limit is %d", i, maxAttributes)
		}
		for name, value := range m.GetAttributes() {
			if name == "" || strings.HasPrefix(name, "goog") || len(name) > maxAttributeNameSize || len(value) > maxAttributeValueSize {
				return status.Errorf(codes.InvalidArgument,
					"messages[%d].attributes: names are 1 to %d bytes and do not start with goog; values are up to %d",
					i, maxAttributeNameSize, maxAttributeValueSize)
			}
		}
	}
	return nil
}
