package via

import (
	"fmt"
	"strings"
)

// Error is why a call failed. The numbers are those of VIPL's return codes.
// Calls wrap it with detail, so test with errors.Is.
type Error uint8

// The errors of calls.
const (
	ErrNotDone            Error = 1
	ErrInvalidParameter   Error = 2
	ErrResource           Error = 3
	ErrTimeout            Error = 4
	ErrRejected           Error = 5
	ErrInvalidReliability Error = 6
	ErrInvalidMTU         Error = 7 // the MaxTransferSize is too large, or differs from the peer's
	ErrInvalidTag         Error = 9
	ErrInvalidRDMARead    Error = 10
	ErrEmpty              Error = 11 // the work queue holds no descriptor
	ErrInvalidState       Error = 12
	ErrNameService        Error = 13
	ErrNoMatch            Error = 14
	ErrNotReachable       Error = 15 // the device has failed
)

var errorText = map[Error]string{
	ErrNotDone:            "not done",
	ErrInvalidParameter:   "invalid parameter",
	ErrResource:           "resource unavailable",
	ErrTimeout:            "timed out",
	ErrRejected:           "connection rejected",
	ErrInvalidReliability: "invalid reliability level",
	ErrInvalidMTU:         "invalid maximum transfer size",
	ErrInvalidTag:         "invalid protection tag",
	ErrInvalidRDMARead:    "RDMA Read is not available",
	ErrEmpty:              "the queue is empty",
	ErrInvalidState:       "invalid state",
	ErrNameService:        "name service error",
	ErrNoMatch:            "nobody waits for that discriminator",
	ErrNotReachable:       "not reachable",
}

func (e Error) Error() string { return "via: " + errorText[e] }

func (e Error) because(format string, args ...any) error {
	return fmt.Errorf("%w: %s", e, fmt.Sprintf(format, args...))
}

var (
	errClosed       = ErrInvalidParameter.because("the NIC is closed")
	errDestroyed    = ErrInvalidParameter.because("it has been destroyed")
	errDeregistered = ErrInvalidParameter.because("the region is not registered")
)

// DescriptorError is why a descriptor failed. The numbers are those of VIPL's
// status bits.
type DescriptorError uint32

// The errors of descriptors.
const (
	ErrFormat           DescriptorError = 0x002 // it asks for something that its queue or VI cannot do
	ErrProtection       DescriptorError = 0x004 // a segment is outside registered memory, or under another tag
	ErrLength           DescriptorError = 0x008 // the message is too long for the VI or the receive's segments
	ErrPartial          DescriptorError = 0x010 // the connection ended part-way through the message, or before the response
	ErrFlushed          DescriptorError = 0x020 // the VI is not connected, or no longer
	ErrTransport        DescriptorError = 0x040 // the peer is gone or out of reach
	ErrRDMAProtection   DescriptorError = 0x080 // the target refused the remote range
	ErrRemoteDescriptor DescriptorError = 0x100 // the peer had no usable receive
)

var descriptorErrorText = map[DescriptorError]string{
	ErrFormat:           "is malformed",
	ErrProtection:       "names memory that its VI may not use",
	ErrLength:           "cannot hold a message of that length",
	ErrPartial:          "was cut off",
	ErrFlushed:          "was flushed",
	ErrTransport:        "could not reach the peer",
	ErrRDMAProtection:   "was refused by the RDMA target",
	ErrRemoteDescriptor: "found no usable receive at the peer",
}

func (e DescriptorError) Error() string { return "via: the descriptor " + descriptorErrorText[e] }

// AsyncCode is the kind of an AsyncError. The numbers are VIPL's.
type AsyncCode uint8

// The asynchronous errors.
const (
	PostedTwice    AsyncCode = 0 // a descriptor was posted while still on a queue, or with an unusable Home
	ConnectionLost AsyncCode = 1 // also when the peer disconnects in good order
	RecvQueueEmpty AsyncCode = 2
	QueueOverrun   AsyncCode = 3 // a work queue or a CQ is past the NIC's limit
	WriteRefused   AsyncCode = 4 // an incoming RDMA Write or atomic failed its check
	WriteAborted   AsyncCode = 6 // the connection ended part-way through an incoming RDMA Write
	ReadRefused    AsyncCode = 7
	HomeLost       AsyncCode = 8  // a descriptor's Home was deregistered or retagged before it completed
	Catastrophic   AsyncCode = 10 // the device has failed
)

var asyncText = map[AsyncCode]string{
	PostedTwice:    "a descriptor could not be posted",
	ConnectionLost: "connection lost",
	RecvQueueEmpty: "a message found no receive posted",
	QueueOverrun:   "queue overrun",
	WriteRefused:   "incoming RDMA Write refused",
	WriteAborted:   "incoming RDMA Write cut off",
	ReadRefused:    "incoming RDMA Read refused",
	HomeLost:       "a descriptor's status could not be written",
	Catastrophic:   "the device has failed",
}

func (c AsyncCode) String() string { return asyncText[c] }

// An AsyncError is an error that no descriptor can carry. See NIC.OnError.
type AsyncError struct {
	Code AsyncCode
	// VI, CQ and Descriptor are set where they apply.
	VI         *VI
	CQ         *CQ
	Descriptor *Descriptor
	IsRecv     bool // Descriptor is a receive
	Detail     string
}

func (e *AsyncError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("via: %s: %s", e.Code, e.Detail), ": ")
}
