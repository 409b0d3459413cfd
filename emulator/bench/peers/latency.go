package main

import (
	"io"
	"net"
	"regexp"
	"time"
)

// The delays that `fairlane dev --latency cloud` gives Fairlane's store.
const (
	readDelay   = 3 * time.Millisecond
	commitDelay = 10 * time.Millisecond
)

// endOfWrite matches the end of a PostgreSQL reply to a commit, or to a lone statement that changed
// rows: its command tag, and then ReadyForQuery outside a transaction.
var endOfWrite = regexp.MustCompile(`(?:COMMIT|(?:INSERT 0|UPDATE) [1-9][0-9]*)\x00Z\x00{3}\x05I$`)

// delayReplies puts a loopback proxy before the PostgreSQL on serverPort, and returns the proxy's port.
func delayReplies(env *Env, serverPort string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	env.Defer(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go proxy(client, serverPort)
		}
	}()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// proxy serves one connection until either side closes it.
func proxy(client net.Conn, serverPort string) {
	defer client.Close()
	server, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", serverPort))
	if err != nil {
		return
	}
	replies := make(delayedReplies, 1024)
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	go func() { _, _ = io.Copy(replies, server); close(replies) }()
	for reply := range replies {
		time.Sleep(time.Until(reply.sendAt))
		_, _ = client.Write(reply.data) // if the client has gone, the copy above closes the server
	}
}

// delayedReplies stamps each piece of a reply as it comes, so the pieces of a long one wait side by side.
type delayedReplies chan delayedReply

type delayedReply struct {
	data   []byte
	sendAt time.Time
}

func (d delayedReplies) Write(data []byte) (int, error) {
	delay := readDelay
	if endOfWrite.Match(data[max(len(data)-32, 0):]) {
		delay = commitDelay
	}
	d <- delayedReply{append([]byte(nil), data...), time.Now().Add(delay)}
	return len(data), nil
}
