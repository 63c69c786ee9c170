package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/vianet/vianet/cluster"
)

// A workerProcess is the run's handle on a worker.
type workerProcess struct {
	orders  *os.File
	answers chan usage
	gone    chan struct{}
}

// startWorker starts the worker of a node, and a goroutine that passes its reports to the checker.
func (r *run) startWorker(index int) error {
	theirIn, orders, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirIn.Close()
	events, theirOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, orders.Close())
	}
	defer theirOut.Close()
	process, err := r.cluster.Run(cluster.Command{
		Node: r.names[index], Self: true, Args: []string{"soak-worker"},
		Env:   append(os.Environ(), envWorkerPace+"="+r.pace.String()),
		Files: []*os.File{theirIn, theirOut, os.Stderr},
	})
	if err != nil {
		return errors.Join(err, orders.Close(), events.Close())
	}
	w := &workerProcess{orders: orders, answers: make(chan usage, 1), gone: make(chan struct{})}
	r.workers[index] = w
	go func() {
		defer close(w.gone)
		defer orders.Close()
		defer events.Close()
		err := r.listen(r.names[index], w, json.NewDecoder(events))
		if err == nil {
			if exit, _ := process.Wait(); exit.CrashedBy == "" {
				err = fmt.Errorf("the worker ended with status %d", exit.Status())
			}
		}
		if err != nil {
			r.fail(fmt.Errorf("%s: %w", r.names[index], err))
		}
	}()
	return nil
}

// listen handles a worker's events until it exits. It returns an error if the worker reports a failure.
func (r *run) listen(name string, w *workerProcess, events *json.Decoder) error {
	for events.More() {
		var e event
		switch err := events.Decode(&e); {
		case err != nil:
			return err
		case e.Failure != "":
			return errors.New(e.Failure)
		case e.Answer != nil:
			w.answers <- *e.Answer
		default:
			if err := r.checker.record(name, e.Report); err != nil {
				return err
			}
		}
	}
	return nil
}

// commandAll sends every worker an order, and returns their answers.
func (r *run) commandAll(ctx context.Context, o order) ([]usage, error) {
	return command(ctx, o, r.workers...)
}

func command(ctx context.Context, o order, workers ...*workerProcess) (answers []usage, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*waitTimeout, fmt.Errorf("a worker did not obey %q in %v", o, 3*waitTimeout))
	defer cancel()
	for _, w := range workers {
		_, _ = fmt.Fprintln(w.orders, o) // if the worker has gone, its listener says why
	}
	for _, w := range workers {
		select {
		case answer := <-w.answers:
			answers = append(answers, answer)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return answers, nil
}
