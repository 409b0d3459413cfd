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

// Config holds what tests vary. The other limits are the real service's largest concurrency and
// its default retries.
type Config struct {
	Rate       float64       // dispatches a second from each queue; 500 by default
	MinBackoff time.Duration // 100 ms by default
	Faults     faults.Plan
}

// Start serves on a free loopback port.
func Start(config Config) (*faults.Server, error) {
	s := &service{
		sender: faults.NewSender(config.Faults),
		queues: map[string]*faults.Queue{},
		limits: faults.Limits{
			Rate: cmp.Or(config.Rate, 500), Burst: 100, Concurrency: 5000, MaxAttempts: 100,
			Backoff:      faults.Backoff{Min: cmp.Or(config.MinBackoff, 100*time.Millisecond), Max: time.Hour},
			Acknowledges: func(status int) bool { return status/100 == 2 },
		},
	}
	return faults.Serve(s.sender, func(server *grpc.Server) { cloudtaskspb.RegisterCloudTasksServer(server, s) })
}

// service implements the gRPC API of Cloud Tasks.
type service struct {
	cloudtaskspb.UnimplementedCloudTasksServer
	sender *faults.Sender
	limits faults.Limits

	mu     sync.Mutex
	queues map[string]*faults.Queue
}

// queue returns the queue of a full name, and creates it on first use.
func (s *service) queue(name string) (*faults.Queue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if queue, ok := s.queues[name]; ok {
		return queue, nil
	}
	if !queuePattern.MatchString(name) {
		return nil, status.Errorf(codes.InvalidArgument,
			"parent: %q is not projects/P/locations/L/queues/ID with an ID of up to 100 letters, digits and hyphens", name)
	}
	if len(s.queues) == maxQueues {
		return nil, status.Errorf(codes.ResourceExhausted, "parent: a region holds at most %d queues", maxQueues)
	}
	s.queues[name] = faults.NewQueue(s.limits)
	return s.queues[name], nil
}
