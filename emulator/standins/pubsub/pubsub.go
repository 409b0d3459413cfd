// Package pubsub stands in for Pub/Sub: the real client publishes to it, and it
// pushes each message to its topic's endpoint, under the documented limits.
//
// Unlike the real service it accepts any topic, sends no ID token, never pauses
// a whole subscription, and forgets its messages when stopped.
package pubsub

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
)

// Config names the push subscriptions and sets their limits. Zero fields take
// the defaults shown.
type Config struct {
	// Push maps a topic's full name to the URL that receives its messages.
	// Messages for other topics are kept for Messages.
	Push        map[string]string
	Concurrency int           // outstanding pushes for each subscription: 64
	AckDeadline time.Duration // 1 min
	MaxAttempts int           // before a message counts as a dead letter: 20
	MinBackoff  time.Duration // 100 ms
	MaxBackoff  time.Duration // 1 min
	Faults      faults.Plan
}

// Stats are totals since the start, but for Pending.
type Stats struct {
	Published    int64 // to any topic
	Delivered    int64 // acknowledged pushes, duplicates included
	Failed       int64 // other pushes
	DeadLettered int64
	Dropped      int64
	Duplicated   int64
	Pending      int64
}

// Server is a running stand-in, with Host, SetFaults and Stop.
type Server struct {
	*faults.Service
	topics *topics
}

// topics is the gRPC service.
type topics struct {
	pubsubpb.UnimplementedPublisherServer
	courier       *faults.Courier
	subscriptions map[string]*subscription
	lastID        atomic.Int64
	published     atomic.Int64
	recent        recent
}

// Start serves on a free loopback port.
func Start(config Config) (*Server, error) {
	t := &topics{courier: faults.NewCourier(config.Faults), subscriptions: map[string]*subscription{}}
	for topic, url := range config.Push {
		if err := checkTopic(topic); err != nil {
			return nil, err
		}
		t.subscriptions[topic] = &subscription{
			name:        subscriptionOf(topic),
			url:         url,
			ackDeadline: cmp.Or(config.AckDeadline, defaultAckDeadline),
			route: faults.NewRoute(faults.Limits{
				Concurrency:  cmp.Or(config.Concurrency, 64),
				MaxAttempts:  cmp.Or(config.MaxAttempts, 20),
				MinBackoff:   cmp.Or(config.MinBackoff, 100*time.Millisecond),
				MaxBackoff:   cmp.Or(config.MaxBackoff, time.Minute),
				Acknowledges: acknowledges,
			}),
		}
	}
	service, err := faults.Serve(t.courier, func(s *grpc.Server) { pubsubpb.RegisterPublisherServer(s, t) })
	if err != nil {
		return nil, err
	}
	return &Server{service, t}, nil
}

// Stats covers all topics.
func (s *Server) Stats() Stats {
	c := s.topics.courier.Counts()
	return Stats{
		Published: s.topics.published.Load(), Delivered: c.Delivered, Failed: c.Failed, DeadLettered: c.Abandoned,
		Dropped: c.Dropped, Duplicated: c.Duplicated, Pending: c.Pending,
	}
}

// Messages returns, oldest first, what was lately published to a topic that has
// no push endpoint. All such topics together keep their last 1,000 messages.
func (s *Server) Messages(topic string) []Message { return s.topics.recent.of(topic) }

const defaultAckDeadline = time.Minute

func subscriptionOf(topic string) string {
	return strings.Replace(topic, "/topics/", "/subscriptions/", 1) + "-push"
}

func acknowledges(status int) bool {
	switch status {
	case http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent:
		return true
	default:
		return false
	}
}
