// Command raft is one member of a replicated list of words, on hashicorp/raft. It knows nothing of vianet.
//
//	raft NAME MEMBER,MEMBER,...
//
// On port 8080, POST / adds the body to the list if this member leads, and GET / returns this member's copy.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

const (
	raftPort = ":7000"
	httpPort = ":8080"
	timeout  = time.Second
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: raft NAME MEMBER,MEMBER,...")
	}
	words := &list{}
	member, err := join(os.Args[1], strings.Split(os.Args[2], ","), words)
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, words.String()) })
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		word, err := io.ReadAll(r.Body)
		if err == nil {
			err = member.Apply(word, timeout).Error()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	log.Fatal(http.ListenAndServe(httpPort, nil))
}

// join keeps Raft's log in memory, so a member survives a partition but not a crash.
func join(name string, members []string, state raft.FSM) (*raft.Raft, error) {
	config := raft.DefaultConfig()
	config.LocalID, config.LogLevel = raft.ServerID(name), "info"
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout/2, timeout/2, timeout/2
	address, err := net.ResolveTCPAddr("tcp", name+raftPort)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport(raftPort, address, 2, timeout, os.Stderr)
	if err != nil {
		return nil, err
	}
	var group raft.Configuration
	for _, member := range members {
		group.Servers = append(group.Servers, raft.Server{ID: raft.ServerID(member), Address: raft.ServerAddress(member + raftPort)})
	}
	store, snapshots := raft.NewInmemStore(), raft.NewInmemSnapshotStore()
	if err := raft.BootstrapCluster(config, store, store, snapshots, transport, group); err != nil {
		return nil, err
	}
	return raft.NewRaft(config, state, store, store, snapshots, transport)
}
