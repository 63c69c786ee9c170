package topology

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/internal/vi/wire"
)

// resolved is a link's settings, laid over those that it inherits.
type resolved struct {
	mtu         int
	forth, back Direction
}

// over returns base with the settings that s gives.
func (s LinkSettings) over(base resolved) resolved {
	both := Direction{Rate: s.Rate, Delay: s.Delay, Limit: s.Limit, Loss: s.Loss, Jitter: s.Jitter}
	return resolved{mtu: cmp.Or(s.MTU, base.mtu), forth: both.over(base.forth), back: s.Back.over(both.over(base.back))}
}

func (d Direction) over(base Direction) Direction {
	return Direction{
		Rate: cmp.Or(d.Rate, base.Rate), Delay: cmp.Or(d.Delay, base.Delay), Limit: cmp.Or(d.Limit, base.Limit),
		Loss: cmp.Or(d.Loss, base.Loss), Jitter: cmp.Or(d.Jitter, base.Jitter),
	}
}

// check refuses a setting that is out of range.
func (r resolved) check(at path) error {
	if r.mtu < wire.MinMTU || r.mtu > MaxMTU {
		return append(at, "mtu").refuse(fmt.Sprintf("give from %d to %d", wire.MinMTU, MaxMTU), "an MTU of %d is out of range", r.mtu)
	}
	if err := r.forth.check(at); err != nil {
		return err
	}
	return r.back.check(append(at, "back"))
}

func (d Direction) check(at path) error {
	var key string
	switch {
	case d.Rate < 0:
		key = "rate"
	case d.Delay != nil && *d.Delay < 0:
		key = "delay"
	case d.Limit < 0:
		key = "limit"
	case d.Jitter != nil && *d.Jitter < 0:
		key = "jitter"
	case d.Loss != nil && d.Loss.Burst > faults.MaxBurst:
		return append(at, "loss", "burst").refuse(fmt.Sprintf("give at most %d", faults.MaxBurst), "%d is out of range", d.Loss.Burst)
	default:
		return nil
	}
	return append(at, key).refuse("leave it out to have none", "the %s is negative", key)
}

func (d Direction) shaping() Shaping {
	s := Shaping{Rate: d.Rate, Limit: d.Limit}
	if d.Delay != nil {
		s.Delay = *d.Delay
	}
	return s
}

func (r resolved) cable(a, b Vertex) Cable {
	forth, back := r.forth.shaping(), r.back.shaping()
	c := Cable{Ends: [2]Vertex{a, b}, Rate: forth.Rate, Delay: forth.Delay, MTU: r.mtu, Limit: forth.Limit}
	if back != forth {
		c.Back = new(back)
	}
	return c
}

// addRules adds the rules that a link's loss and jitter are short for.
func (t *Topology) addRules(ends [2]Vertex, r resolved) {
	add := func(d Direction, from, to Vertex, oneWay bool) {
		if d.Loss == nil && d.Jitter == nil {
			return
		}
		a, b := t.Name(from), t.Name(to)
		rule := faults.Rule{Name: a + "-" + b, Link: []string{a, b}, OneWay: oneWay, Loss: d.Loss, Jitter: d.Jitter}
		if yamldoc.CheckName(rule.Name) != nil {
			rule.Name = fmt.Sprintf("link-%d-%d", from, to) // two long names make one that is too long
		}
		t.Rules = append(t.Rules, rule)
	}
	differ := !reflect.DeepEqual(r.forth.Loss, r.back.Loss) || !reflect.DeepEqual(r.forth.Jitter, r.back.Jitter)
	add(r.forth, ends[0], ends[1], differ)
	if differ {
		add(r.back, ends[1], ends[0], true)
	}
}

// WithRules returns the given rules and then t.Rules. One of those whose name is taken gets a number after it.
func (t *Topology) WithRules(given []faults.Rule) []faults.Rule {
	if len(t.Rules) == 0 {
		return given
	}
	all, taken := slices.Clone(given), map[string]bool{}
	for _, rule := range given {
		taken[rule.Name] = true
	}
	for _, rule := range t.Rules {
		for stem, n := rule.Name, 2; taken[rule.Name]; n++ {
			rule.Name = fmt.Sprintf("%.90s-%d", stem, n)
		}
		all, taken[rule.Name] = append(all, rule), true
	}
	return all
}
