package node

import (
	"fmt"

	"github.com/vianet/vianet/via"
)

// A Task is a thread of a program.
type Task struct {
	node       *Node
	name       string
	background bool
	done       bool
	ended      waitList
}

// Go starts a task. An error from it fails the run. The program ends only when
// all its tasks have.
func (n *Node) Go(name string, task func() error) *Task {
	n.mu.Lock()
	n.running++
	n.mu.Unlock()
	return n.start(&Task{node: n, name: name}, task)
}

// Background starts a task that the program does not wait for. It is for serving
// a NIC handle: the end of the program closes that, and the task must then return.
func (n *Node) Background(name string, task func() error) *Task {
	return n.start(&Task{node: n, name: name, background: true}, task)
}

func (n *Node) start(t *Task, task func() error) *Task {
	n.config.Driver.Go(t.name, func() {
		defer t.end()
		n.guard(func() { n.check(task()) })
	})
	return t
}

func (t *Task) end() {
	n := t.node
	n.mu.Lock()
	defer n.mu.Unlock()
	t.done = true
	t.ended.wakeAll()
	if t.background {
		return
	}
	if n.running--; n.running == 0 {
		n.idle.wakeAll()
	}
}

// Wait blocks until the task has returned.
func (t *Task) Wait() {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	t.ended.wait(t.node, &t.node.mu, via.Forever, t.name+" to end", func() bool { return t.done })
}

// Parallel runs count tasks, numbered from 0, and waits for them all.
func (n *Node) Parallel(name string, count int, task func(i int) error) {
	tasks := make([]*Task, count)
	for i := range tasks {
		tasks[i] = n.Go(fmt.Sprintf("%s %d", name, i), func() error { return task(i) })
	}
	for _, t := range tasks {
		t.Wait()
	}
}
