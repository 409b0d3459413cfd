// Package tasks stands in for Cloud Tasks, which has no emulator. The real
// client can create unnamed HTTP tasks on it, under the documented limits.
//
// Unlike the real service it makes queues on first use, sends no ID token,
// never ramps up or slows a failing queue, and forgets its tasks when stopped.
package tasks

import (
	"cmp"
	"sync"
	"time"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
)

const maxQueues = 1000

// Config sets every queue's limits. Zero fields take the real service's largest
// rate and concurrency, and its default retries.
type Config struct {
	Rate        float64       // dispatches a second: 500
	Burst       int           // 100
	Concurrency int           // 5,000
	MaxAttempts int           // 100
	MinBackoff  time.Duration // 100 ms
	MaxBackoff  time.Duration // 1 h
	Faults      faults.Plan
}

// Stats are totals since the start, but for Pending.
type Stats struct {
	Created    int64
	Delivered  int64 // answered with 2xx, duplicates included
	Failed     int64 // dispatches with another answer, or none
	Abandoned  int64 // ran out of attempts
	Dropped    int64
	Duplicated int64
	Pending    int64
}

// Server is a running stand-in, with Host, SetFaults and Stop.
type Server struct {
	*faults.Service
	queues *queues
}

// Start serves on a free loopback port.
func Start(config Config) (*Server, error) {
	q := &queues{
		courier: faults.NewCourier(config.Faults),
		routes:  map[string]*faults.Route{},
		limits: faults.Limits{
			Rate:         cmp.Or(config.Rate, 500),
			Burst:        cmp.Or(config.Burst, 100),
			Concurrency:  cmp.Or(config.Concurrency, 5000),
			MaxAttempts:  cmp.Or(config.MaxAttempts, 100),
			MinBackoff:   cmp.Or(config.MinBackoff, 100*time.Millisecond),
			MaxBackoff:   cmp.Or(config.MaxBackoff, time.Hour),
			Acknowledges: func(status int) bool { return status/100 == 2 },
		},
	}
	service, err := faults.Serve(q.courier, func(s *grpc.Server) { cloudtaskspb.RegisterCloudTasksServer(s, q) })
	if err != nil {
		return nil, err
	}
	return &Server{service, q}, nil
}

// Stats covers all queues.
func (s *Server) Stats() Stats {
	c := s.queues.courier.Counts()
	return Stats{
		Created: c.Accepted, Delivered: c.Delivered, Failed: c.Failed, Abandoned: c.Abandoned,
		Dropped: c.Dropped, Duplicated: c.Duplicated, Pending: c.Pending,
	}
}

// queues is the gRPC service.
type queues struct {
	cloudtaskspb.UnimplementedCloudTasksServer
	courier *faults.Courier
	limits  faults.Limits

	mu     sync.Mutex
	routes map[string]*faults.Route
}

func (q *queues) route(queue string) (*faults.Route, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if route, ok := q.routes[queue]; ok {
		return route, nil
	}
	if !queuePattern.MatchString(queue) {
		return nil, status.Errorf(codes.InvalidArgument,
			"parent: %q is not projects/P/locations/L/queues/ID with an ID of up to 100 letters, digits and hyphens", queue)
	}
	if len(q.routes) == maxQueues {
		return nil, status.Errorf(codes.ResourceExhausted, "parent: a region holds at most %d queues", maxQueues)
	}
	q.routes[queue] = faults.NewRoute(q.limits)
	return q.routes[queue], nil
}
