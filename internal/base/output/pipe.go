// Package output takes what a command prints, and stores a bounded amount of it.
package output

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// pipeBytes is the most that Linux lets an ordinary user's pipe hold.
const pipeBytes = 1 << 20

// A Pipe copies a command's output to a function. If the command wrote straight to
// a log file, it would truncate that with every "> /dev/stderr".
type Pipe struct {
	from   *os.File
	raw    syscall.RawConn
	copier sync.WaitGroup

	mu     sync.Mutex
	to     func([]byte)
	buffer [32 << 10]byte
}

// NewPipe also returns the end to write to, which the caller closes.
func NewPipe(to func([]byte)) (*Pipe, *os.File, error) {
	from, output, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	output.Fd() // makes it block, as programs expect
	p := &Pipe{from: from, to: to}
	p.raw, _ = from.SyscallConn() // it fails only for a nil file
	p.copier.Go(func() {
		for ended := false; !ended; {
			err := p.raw.Read(func(fd uintptr) (more bool) {
				more, ended = p.move(fd)
				return more || ended
			})
			ended = ended || err != nil
		}
	})
	return p, output, nil
}

// move copies what is in the pipe now. It reports whether it stopped short of
// emptying it, and whether every writer has gone.
func (p *Pipe) move(fd uintptr) (more, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for moved := 0; moved < pipeBytes; {
		n, err := read(syscall.Read, fd, p.buffer[:])
		if n <= 0 {
			return errors.Is(err, syscall.EINTR), err == nil
		}
		p.to(p.buffer[:n])
		moved += n
	}
	return true, false
}

// read converts fd to whichever type the system has for descriptors.
func read[D ~int | ~uintptr](call func(D, []byte) (int, error), fd uintptr, buffer []byte) (int, error) {
	return call(D(fd), buffer)
}

// Flush returns when all that was written before it has been copied. It cannot
// wait for the end, since a daemon may keep the pipe open. It does nothing on nil.
func (p *Pipe) Flush() {
	if p != nil {
		_ = p.raw.Control(func(fd uintptr) { p.move(fd) }) // it fails only once closed
	}
}

// Close copies what has been written so far, and closes the pipe.
func (p *Pipe) Close() { _ = p.Release().Close() }

// Release copies what has been written so far, and returns the end to read the rest from, which the caller closes.
func (p *Pipe) Release() *os.File {
	p.Flush()
	_ = p.from.SetReadDeadline(time.Now()) // on Linux, every pipe has deadlines
	p.copier.Wait()
	return p.from
}
