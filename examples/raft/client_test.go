package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// A client talks to the members of a group.
type client struct {
	t       *testing.T
	http    *http.Client
	members []string
}

func (c client) post(member, word string) error {
	_, err := body(c.http.Post("http://"+member+httpPort, "text/plain", strings.NewReader(word)))
	return err
}

// add offers a word to each member until one takes it, and returns that member.
func (c client) add(word string) (leader string) {
	c.t.Helper()
	c.retry(func() (err error) {
		for _, leader = range c.members {
			if err = c.post(leader, word); err == nil {
				break
			}
		}
		return err
	})
	return leader
}

// expect waits until every member has exactly these words.
func (c client) expect(want string) {
	c.t.Helper()
	for _, member := range c.members {
		c.retry(func() error {
			got, err := body(c.http.Get("http://" + member + httpPort))
			if err == nil && got != want {
				err = fmt.Errorf("%s has %q, want %q", member, got, want)
			}
			return err
		})
	}
}

func (c client) retry(try func() error) {
	c.t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			c.t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func body(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), errors.Join(err, response.Body.Close())
}
