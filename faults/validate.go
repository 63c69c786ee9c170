package faults

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/units"
)

// Validate returns the first reason why the rule makes no sense on any cluster.
// The error names the key, and has a hint.
func (r *Rule) Validate() error {
	return cmp.Or(
		yamldoc.Under("name", yamldoc.CheckName(r.Name)),
		r.validateSelection(),
		yamldoc.Under("match", r.Match.validate()),
		r.validateAction(),
		r.validateTiming(),
		yamldoc.Under("partition", validatePartition(r.Partition)),
	)
}

func (r *Rule) validateSelection() error {
	if len(r.Between) > 0 && len(r.From)+len(r.To) > 0 {
		return yamldoc.Errorf("between", `a rule cannot have "between" as well as "from" or "to"`).
			Hintf(`"between" is both directions and "from" and "to" are one; keep one or the other`)
	}
	if len(r.From) == 1 && slices.Equal(r.From, r.To) {
		return yamldoc.Errorf("to", "no frame can match: those from a node to itself meet no rule").Hintf("name another node, or leave the key out")
	}
	if ends := slices.Concat(r.Between, r.From, r.To); r.Match.Opener != "" && !slices.Contains(ends, r.Match.Opener) &&
		(len(r.Between) > 0 || len(r.From) > 0 && len(r.To) > 0) {
		return yamldoc.Under("match", yamldoc.Errorf("opener", "no frame can match: %s is at neither end", text.Quote(r.Match.Opener)).
			Hintf("name one of the rule's own nodes"))
	}
	return cmp.Or(validatePair("between", r.Between), validatePair("link", r.Link), validatePair("down", r.Down))
}

func validatePair(key string, names []string) error {
	if len(names) == 0 || len(names) == 2 && names[0] != names[1] {
		return nil
	}
	example := "[n1, s1], the two ends of a link"
	if key == "between" {
		example = "[n1, n2]"
	}
	return yamldoc.Errorf(key, "needs two different names").Hintf("write it as in %s", example)
}

func (r *Rule) validateAction() error {
	switch {
	case r.Gap != 0 && r.Reorder == nil:
		return yamldoc.Errorf("gap", `"gap" does nothing without "reorder"`).Hintf("add reorder: 5%%, or remove it")
	case r.Within != 0 && r.Reorder == nil:
		return yamldoc.Errorf("within", `"within" does nothing without "reorder"`).Hintf("add reorder: 5%%, or remove it")
	case r.Action() == "":
		return yamldoc.Errorf("", "the rule has no action").Hintf("add one of %s", strings.Join(actionKeys, ", "))
	}
	return nil
}

func (r *Rule) validateTiming() error {
	switch {
	case r.Period == 0:
		return nil
	case r.For == 0:
		return yamldoc.Errorf("period", `"period" needs "for"`).
			Hintf("say how long the rule lasts each time, as in for: %s", units.FormatDuration((r.Period+1)/2))
	case r.For >= r.Period:
		return yamldoc.Errorf("period", "a rule that lasts %s of every %s never stops",
			units.FormatDuration(r.For), units.FormatDuration(r.Period)).
			Hintf(`"period" runs from one start to the next, so make it longer than "for"`)
	}
	return nil
}

func validatePartition(groups [][]string) error {
	const hint = "list the groups that cannot reach each other, as in [[n1], [n2, n3]]"
	if len(groups) == 1 {
		return yamldoc.Errorf("", "one group cuts nothing off").Hintf(hint)
	}
	seen := map[string]bool{}
	for i, group := range groups {
		if len(group) == 0 {
			return yamldoc.Errorf(yamldoc.Index(i), "the group is empty").Hintf(hint)
		}
		for j, name := range group {
			if seen[name] {
				return yamldoc.Errorf(yamldoc.Index(i)+yamldoc.Index(j), "%s is listed twice", text.Quote(name)).
					Hintf("a node belongs to one group")
			}
			seen[name] = true
		}
	}
	return nil
}

const ethernetHeaderSize = 14

// validate refuses a match that no frame can meet.
func (m *Match) validate() error {
	never := func(key, reason string) error {
		return yamldoc.Errorf(key, "no frame can match: %s", reason).Hintf("change or remove %q", key)
	}
	viaKey := m.viaKey()
	switch {
	case viaKey != "" && m.Proto != "" && m.Proto != VIA:
		return never(viaKey, "only via frames have this key, and proto is "+string(m.Proto))
	case m.Port != 0 && (m.Proto == ICMP || m.Proto == ARP):
		return never("port", string(m.Proto)+" has no ports")
	case m.Type != 0 && !wire.Type(m.Type).OnConnection() && (m.Opener != "" || m.Discriminator != nil):
		return never("type", "pings and invites are of no connection")
	case m.Every != 0 && m.Nth%m.Every != 0:
		return never("every", `"nth" is not a multiple of it`)
	case m.Port > math.MaxUint16:
		return never("port", "ports end at 65535")
	case m.Attempt > math.MaxUint16:
		return never("attempt", "attempts end at 65535")
	case m.Size != 0 && m.Size < ethernetHeaderSize:
		return never("size", "it counts the whole frame, whose Ethernet header is 14 bytes")
	case m.Size != 0 && m.Size < wire.HeaderSize && (viaKey != "" || m.Proto == VIA):
		return never("size", "it counts the whole frame, whose headers are "+units.Size(wire.HeaderSize).String()+" bytes")
	}
	return nil
}

// viaKey returns a key of m that only VI frames have, or "".
func (m *Match) viaKey() string {
	switch {
	case m.Type != 0:
		return "type"
	case m.Opener != "":
		return "opener"
	case m.Discriminator != nil:
		return "discriminator"
	case m.Conn != 0:
		return "conn"
	case m.Seq != nil:
		return "seq"
	case m.Attempt != 0:
		return "attempt"
	}
	return ""
}
