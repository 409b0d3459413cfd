package faults

import (
	"fmt"
	"net"

	"google.golang.org/grpc"
)

// maxRequestSize is above the services' own size limits, so that a large request gets the service's
// error and not gRPC's.
const maxRequestSize = 16 << 20

// Server is a gRPC server on a free loopback port, with the Sender that delivers what it accepts.
type Server struct {
	*Sender
	Host string
	grpc *grpc.Server
}

// Serve starts a Server with the gRPC service that register adds.
func Serve(sender *Sender, register func(*grpc.Server)) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback: %w", err)
	}
	s := &Server{sender, listener.Addr().String(), grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestSize))}
	register(s.grpc)
	go func() { _ = s.grpc.Serve(listener) }() // ends with Stop
	return s, nil
}

// Stop closes the port and cancels every delivery.
func (s *Server) Stop() {
	s.grpc.Stop()
	s.Sender.Stop()
}
