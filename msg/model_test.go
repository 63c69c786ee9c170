package msg_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/via"
)

type message struct{ id, from, to, tag, size int }

type receive struct {
	from, tag, room int
	blocks          bool
	after           time.Duration
}

// mailbox is the sequential model: the messages for one rank, in the order sent.
type mailbox []message

// take removes the first message from a rank that has the tag.
func (m *mailbox) take(from, tag int) message {
	i := slices.IndexFunc(*m, func(m message) bool { return m.from == from && (tag == msg.AnyTag || m.tag == tag) })
	want("the model has such a message", i >= 0, true)
	taken := (*m)[i]
	*m = slices.Delete(*m, i, i+1)
	return taken
}

// round is messages, and for each rank as many receives.
type round struct {
	messages []message
	receives [][]receive
}

func (r round) mailbox(rank int) mailbox {
	return slices.DeleteFunc(slices.Clone(r.messages), func(m message) bool { return m.to != rank })
}

var sizes = rapid.SampledFrom([]int{0, 1, 63, 64, 65, 1500, 6000})

func drawRound(t *rapid.T, ranks int) (r round) {
	// Few pairs talk in a round, so that they run out of credits.
	rank := rapid.SampledFrom(rapid.SliceOfN(rapid.IntRange(0, ranks-1), 2, 4).Draw(t, "talkers"))
	for id := range rapid.SampledFrom([]int{3, 30, 120}).Draw(t, "messages") {
		r.messages = append(r.messages, message{id, rank.Draw(t, "from"), rank.Draw(t, "to"), rapid.IntRange(0, 3).Draw(t, "tag"), sizes.Draw(t, "size")})
	}
	for rank := range ranks {
		r.receives = append(r.receives, drawReceives(t, r.mailbox(rank)))
	}
	return r
}

// drawReceives puts the receives that name less last, so that all are matched
// whichever rank's messages come first.
func drawReceives(t *rapid.T, left mailbox) (receives []receive) {
	anyRank := rapid.IntRange(0, len(left)).Draw(t, "from any rank")
	anything := rapid.IntRange(0, anyRank).Draw(t, "of anything")
	for len(left) > 0 {
		m := rapid.SampledFrom(left).Draw(t, "message")
		r := receive{from: m.from, tag: m.tag, room: max(sizes.Draw(t, "room"), m.size-1+rapid.IntRange(0, 3).Draw(t, "spare"))}
		r.blocks, r.after = rapid.Bool().Draw(t, "blocks"), rapid.SampledFrom([]time.Duration{0, 0, time.Millisecond}).Draw(t, "after")
		if len(left) <= anything || len(left) > anyRank && rapid.Bool().Draw(t, "any tag") {
			r.tag = msg.AnyTag
		}
		if len(left) <= anyRank {
			r.from = msg.AnySource
		}
		left.take(m.from, r.tag)
		receives = append(receives, r)
	}
	return receives
}

func (r round) play(c *msg.Comm) {
	var sends, requests []msg.Request
	for _, m := range r.messages {
		if m.from == c.Rank() {
			sends = append(sends, c.StartSend(m.to, m.tag, noise(m.id, m.size)))
		}
	}
	receives, model := r.receives[c.Rank()], r.mailbox(c.Rank())
	buffers, checked := make([][]byte, len(receives)), 0
	for i, next := range receives {
		c.Node().Sleep(next.after)
		buffers[i] = make([]byte, next.room)
		requests = append(requests, c.StartRecv(next.from, next.tag, buffers[i]))
		for ; checked <= i && (next.blocks || i == len(receives)-1); checked++ {
			receives[checked].check(requests[checked], buffers[checked], &model)
		}
	}
	for _, send := range sends {
		must.Get(send.Wait())
	}
}

// check leaves the rank only the choice of a source, where the receive allows any.
func (r receive) check(request msg.Request, buffer []byte, model *mailbox) {
	status, err := request.Wait()
	if !errors.Is(err, msg.ErrTruncated) {
		must.Do(err)
	}
	if r.from == msg.AnySource {
		r.from = status.Source
	}
	m := model.take(r.from, r.tag)
	want("status", status, msg.Status{Source: m.from, Tag: m.tag, Length: m.size})
	want("truncated", err != nil, m.size > r.room)
	expected := make([]byte, r.room)
	copy(expected, noise(m.id, m.size))
	want("intact", bytes.Equal(buffer, expected), true)
}

func drawJob(t *rapid.T) job {
	return job{nodes: rapid.IntRange(2, 4).Draw(t, "nodes"), seed: rapid.Uint64().Draw(t, "seed"), rules: lossy, config: msg.Config{
		Ranks: rapid.IntRange(1, 3).Draw(t, "ranks"), EagerLimit: 64, Credits: rapid.IntRange(4, 7).Draw(t, "credits"),
		NIC: via.Config{PlacementLag: rapid.SampledFrom([]time.Duration{0, 10 * time.Microsecond}).Draw(t, "lag")},
	}}
}

func TestMessagesFollowTheModelUnderLoss(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		j := drawJob(t)
		rounds := []round{drawRound(t, j.nodes*j.config.Ranks), drawRound(t, j.nodes*j.config.Ranks)}
		j.pass(t, func(c *msg.Comm) {
			for _, r := range rounds {
				r.play(c)
				must.Do(c.Barrier())
			}
		})
	})
}

func TestCollectivesFollowTheModelUnderLoss(t *testing.T) {
	models := map[msg.Op]func(a, b int64) int64{
		msg.Sum:     func(a, b int64) int64 { return a + b },
		msg.Product: func(a, b int64) int64 { return a * b },
		msg.Min:     func(a, b int64) int64 { return min(a, b) },
		msg.Max:     func(a, b int64) int64 { return max(a, b) },
	}
	property.Check(t, func(t *rapid.T) {
		j := drawJob(t)
		ranks, length := j.nodes*j.config.Ranks, rapid.SampledFrom([]int{0, 1, 9, 4099}).Draw(t, "length")
		op, root := msg.Op(rapid.IntRange(1, 4).Draw(t, "op")), rapid.IntRange(0, ranks-1).Draw(t, "root")
		input := func(rank int) []int64 {
			values := make([]int64, length)
			for i, b := range noise(rank, length) {
				values[i] = int64(int8(b))
			}
			return values
		}
		reduced := input(0)
		for rank := 1; rank < ranks; rank++ {
			for i, value := range input(rank) {
				reduced[i] = models[op](reduced[i], value)
			}
		}
		arrived := 0
		j.pass(t, func(c *msg.Comm) {
			values := input(c.Rank())
			must.Do(msg.Allreduce(c, values, op))
			want("reduced", slices.Equal(values, reduced), true)
			values = input(c.Rank())
			must.Do(msg.Broadcast(c, root, values))
			want("broadcast", slices.Equal(values, input(root)), true)
			c.Node().Sleep(time.Duration(c.Node().Rand().IntN(50)) * time.Millisecond)
			arrived++
			must.Do(c.Barrier())
			want("ranks at the barrier", arrived, ranks)
		})
	})
}
