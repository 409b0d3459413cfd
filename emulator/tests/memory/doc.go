// Package memory tests that the API stays within the memory of a deployed instance. It sends a real
// `fairlane dev` the most costly requests that the limits allow, 80 at a time, and reads the process's
// peak memory from Linux. It has only tests.
package memory
