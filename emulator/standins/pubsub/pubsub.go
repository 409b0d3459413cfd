// Package pubsub stands in for Pub/Sub: the real client publishes to it, and it
// pushes each message to its topic's endpoint, under the documented limits.
//
// Unlike the real service it accepts any topic, sends no ID token, never pauses
// a whole subscription, and forgets its messages when stopped.
package pubsub

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
)

// Config names the push subscriptions, and holds the limits that tests vary.
type Config struct {
	// Push maps a topic's full name to the URL that receives its messages.
	// Messages for other topics are kept for [Server.Messages].
	Push        map[string]string
	MaxAttempts int           // before a message is abandoned as a dead letter; 20 by default
	MinBackoff  time.Duration // 100 ms by default
	Faults      faults.Plan
}

// Stats counts the pushes, and the messages that were published to any topic.
type Stats struct {
	faults.Stats
	Published int64
}

// Server is a running stand-in.
type Server struct {
	*faults.Server
	topics *topics
}

// topics implements the publishing half of the gRPC API of Pub/Sub.
type topics struct {
	pubsubpb.UnimplementedPublisherServer
	sender        *faults.Sender
	subscriptions map[string]*subscription
	lastID        atomic.Int64
	published     atomic.Int64
	recent        recent
}

// Start serves on a free loopback port.
func Start(config Config) (*Server, error) {
	t := &topics{sender: faults.NewSender(config.Faults), subscriptions: map[string]*subscription{}}
	for topic, url := range config.Push {
		if err := checkTopic(topic); err != nil {
			return nil, err
		}
		t.subscriptions[topic] = &subscription{
			name: subscriptionOf(topic), url: url,
			queue: faults.NewQueue(faults.Limits{
				Concurrency: 64, MaxAttempts: cmp.Or(config.MaxAttempts, 20),
				Backoff:      faults.Backoff{Min: cmp.Or(config.MinBackoff, 100*time.Millisecond), Max: time.Minute},
				Acknowledges: acknowledges,
			}),
		}
	}
	server, err := faults.Serve(t.sender, func(s *grpc.Server) { pubsubpb.RegisterPublisherServer(s, t) })
	if err != nil {
		return nil, err
	}
	return &Server{server, t}, nil
}

// Stats covers all topics.
func (s *Server) Stats() Stats { return Stats{s.Server.Stats(), s.topics.published.Load()} }

// Messages returns, oldest first, what was lately published to a topic that has
// no push endpoint. All such topics together keep their last 1,000 messages.
func (s *Server) Messages(topic string) []Message { return s.topics.recent.of(topic) }

const ackDeadline = time.Minute

func subscriptionOf(topic string) string {
	return strings.Replace(topic, "/topics/", "/subscriptions/", 1) + "-push"
}

// acknowledges follows Pub/Sub, for which not every 2xx is an acknowledgement.
func acknowledges(status int) bool {
	return slices.Contains([]int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}, status)
}
