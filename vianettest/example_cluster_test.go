package vianettest_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/vianet/vianet/vianettest"
)

func ExampleStart() {
	// In a file of tests, this is func TestRestart(t *testing.T).
	_ = func(t *testing.T) {
		c := vianettest.Start(t, "nodes: 2")
		c.Start("n1", "python3", "-u", "-m", "http.server", "8080")
		c.WaitLog("n1", "Serving HTTP")

		c.Fault("{crash: n1, for: 100ms}")
		c.WaitLog("n1", "Serving HTTP") // a second time

		client := http.Client{Transport: &http.Transport{DialContext: c.DialContext}}
		response, err := client.Get("http://n1:8080/")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
	}
}

func ExampleCluster_DialFrom() {
	_ = func(t *testing.T) {
		c := vianettest.Start(t, "nodes: 2")
		c.Start("n1", "python3", "-m", "http.server", "8080")
		c.WaitPort("n1", 8080)
		client := http.Client{Transport: &http.Transport{DialContext: c.DialFrom("n2")}, Timeout: time.Second}

		cut := c.Fault("isolate: n1")
		if _, err := client.Head("http://n1:8080/"); err == nil {
			t.Error("n2 reached n1 across the partition")
		}
		c.Heal(cut)
		if _, err := client.Head("http://n1:8080/"); err != nil {
			t.Error(err)
		}
	}
}
