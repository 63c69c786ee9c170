package commands

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// pipeBytes is the most that Linux lets an ordinary user's pipe hold.
const pipeBytes = 1 << 20

// A pipe copies a command's output to a log. If the command wrote straight to
// the log's file, it would truncate that with every "> /dev/stderr".
type pipe struct {
	from   *os.File
	raw    syscall.RawConn
	copier sync.WaitGroup

	mu     sync.Mutex
	to     func([]byte)
	buffer [32 << 10]byte
}

// newPipe also returns the end to write to, which the caller closes.
func newPipe(to func([]byte)) (*pipe, *os.File, error) {
	from, output, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	output.Fd() // makes it block, as programs expect
	p := &pipe{from: from, to: to}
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
func (p *pipe) move(fd uintptr) (more, ended bool) {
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

// flush returns when all that was written before it has been copied. It cannot
// wait for the end, since a daemon may keep the pipe open. It does nothing on nil.
func (p *pipe) flush() {
	if p != nil {
		_ = p.raw.Control(func(fd uintptr) { p.move(fd) }) // it fails only once closed
	}
}

func (p *pipe) close() {
	p.flush()
	_ = p.from.Close()
	p.copier.Wait()
}
