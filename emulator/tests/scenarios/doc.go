// Package scenarios holds only tests: what Fairlane promises its users, one
// promise to a test. Each drives the real functions and store through the REST
// API in virtual time (see package virtual), looks at what the target saw and
// what the API reports, and ends by checking every invariant of the store.
//
// A scenario begins at midnight UTC on 1 March 2027. Its triggers have no smear
// unless they name a jitter, and its targets follow scripts such as
// "503, 503, 200 in 5s": one step for each attempt, the last repeating.
package scenarios
