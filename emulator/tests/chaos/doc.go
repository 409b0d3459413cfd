// Package chaos holds the seeded fault simulation. It has only tests.
//
// Each seed draws a plan of faults and a workload, runs them against the real
// functions and store in virtual time, lets the work drain, and checks the
// store's invariants and what the targets saw.
//
//	go test ./emulator/tests/chaos -run Seeds -seeds 10000
//	go test ./emulator/tests/chaos -run Seeds -seed 17 -count 50 -v
//
// A seed fixes the plan, the requests and every stream of random numbers. It does not fix
// the order in which goroutines draw from a stream, nor the product's own randomness,
// so a rare failure may need -count to show again.
package chaos
