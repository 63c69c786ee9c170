package wire

import "github.com/vianet/vianet/nic"

// Wanted returns the discriminator that the key asks for. A client's key is "s" and the server's discriminator.
// A peer's is "p", the sender's address, a length byte, and the receiver's and the sender's discriminators.
func (h *Handshake) Wanted() []byte {
	const lengthAt = 1 + len(nic.Addr{})
	switch key := h.Key; {
	case len(key) > 0 && key[0] == 's':
		return key[1:]
	case len(key) > lengthAt:
		rest := key[lengthAt+1:]
		return rest[:min(int(key[lengthAt]), len(rest))]
	}
	return nil
}
