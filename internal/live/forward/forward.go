// Package forward drives the fabric from the nodes' NICs, the machine's devices
// and the real clock.
package forward
