package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/vianet/vianet/cluster"
)

// A hand is a worker, as the run sees it.
type hand struct {
	orders  *os.File
	answers chan gauge
	gone    chan struct{}
}

// hire starts the worker of a node, and a listener that enters what it says in the ledger.
func (r *run) hire(index int) error {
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
	h := &hand{orders: orders, answers: make(chan gauge, 1), gone: make(chan struct{})}
	r.hands[index] = h
	go func() {
		defer close(h.gone)
		defer orders.Close()
		defer events.Close()
		err := r.listen(r.names[index], h, json.NewDecoder(events))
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

// listen returns nil when the worker has gone, unless it has had bad news.
func (r *run) listen(name string, h *hand, events *json.Decoder) error {
	for events.More() {
		var e event
		switch err := events.Decode(&e); {
		case err != nil:
			return err
		case e.Failure != "":
			return errors.New(e.Failure)
		case e.Answer != nil:
			h.answers <- *e.Answer
		default:
			if err := r.ledger.enter(name, e.Account); err != nil {
				return err
			}
		}
	}
	return nil
}

// tellAll returns the workers' answers, once all have obeyed.
func (r *run) tellAll(ctx context.Context, o order) ([]gauge, error) { return tell(ctx, o, r.hands...) }

func tell(ctx context.Context, o order, hands ...*hand) (answers []gauge, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, fmt.Errorf("a worker did not obey %q in %v", o, 3*patience))
	defer cancel()
	for _, h := range hands {
		_, _ = fmt.Fprintln(h.orders, o) // if the worker has gone, its listener says why
	}
	for _, h := range hands {
		select {
		case answer := <-h.answers:
			answers = append(answers, answer)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return answers, nil
}
