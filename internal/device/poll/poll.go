// Package poll waits for frames. It busy-polls briefly and then sleeps, and it keeps
// the nodes' pollers off the CPU that the fabric uses.
package poll
