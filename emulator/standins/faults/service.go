package faults

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc"
)

// Above the services' own size limits, so that their errors are the ones seen.
const maxRequestSize = 16 << 20

// Service is a gRPC server on a free loopback port, with a Courier for what it accepts.
type Service struct {
	Host    string
	courier *Courier
	server  *grpc.Server
}

// Serve starts a Service for the handlers that register adds.
func Serve(courier *Courier, register func(*grpc.Server)) (*Service, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback: %w", err)
	}
	s := &Service{
		Host:    listener.Addr().String(),
		courier: courier,
		server:  grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestSize)),
	}
	register(s.server)
	go func() { _ = s.server.Serve(listener) }() // ends with Stop
	return s, nil
}

// SetFaults changes the faults of messages accepted from now on.
func (s *Service) SetFaults(plan Plan) { s.courier.SetPlan(plan) }

// Stop closes the port and cancels every delivery.
func (s *Service) Stop() {
	s.server.Stop()
	s.courier.Stop()
}
