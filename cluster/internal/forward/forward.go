// Package forward drives the fabric from the nodes' veths and the real clock.
package forward
