// Package delivery calls targets. Caller.Do checks the tenant's grants once more,
// signs the call, and sends it by its kind (http.go, pubsub.go). It dials only
// addresses that the tenant may reach (guard.go), and takes the call's secrets out
// of the response that it returns (quotes.go).
//
// # Why there is no http.Transport
//
// A call is a tenant's work, so repeating or failing one by mistake has a cost.
// net/http writes the requests, parses the responses and speaks HTTP/2, but this
// package keeps the connections. Each reason has a test that Transport fails:
//
//   - Transport repeats a request by itself if it is a GET or has an Idempotency-Key,
//     even after a handler has run, and does not repeat a plain POST that met an
//     idle connection as it closed (resend.go, idle.go).
//   - It prefers HTTP/2, which loses the case of header names (connect.go).
//
// Nor does HTTP/1 go through http.ClientConn, which shares these with Transport:
//
//   - It refuses a response for one malformed header, though the work was done (head.go).
//   - When a target answers early, it stops sending the body after 50 ms (http1.go).
//   - It logs any bytes that follow a response, which can quote a secret.
package delivery
