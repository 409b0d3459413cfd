// Package memory sends a real server the most costly requests that its limits
// allow, and reads the process's peak memory from Linux.
package memory
