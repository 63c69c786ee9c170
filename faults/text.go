package faults

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/yamldoc"
)

// String returns the rule as a file gives it, on one line and safe to print.
func (r Rule) String() string { return r.tree().Flow() }

func (r *Rule) tree() *yamldoc.Node { return yamldoc.Encode(&yamldoc.Codec{}, r) }

// actionKeys are the keys that do something. The first that a rule
// has starts its default name.
var actionKeys = []string{
	"loss", "drop", "reset", "partition", "isolate", "down", "crash", "pause", "corrupt", "duplicate", "reorder", "hold", "delay", "jitter", "rate",
}

// Action returns the key of the rule's main action, such as "loss", or "" if it has none.
func (r Rule) Action() string {
	for _, key := range actionKeys {
		if yamldoc.Has(&r, key) {
			return key
		}
	}
	return ""
}

const longestDefaultName = 32

// NameRules gives each rule that has no name a unique one, made from its action
// and what it selects: "loss", "delay-from-n1", "drop-data-seq-17". The name
// seeds the rule's draws, so it does not depend on the rule's position or on how
// strongly it acts. Only rules that would share a name have a digest of their
// content added.
func NameRules(rules []Rule) {
	wanted := make([]string, len(rules))
	claims := map[string]int{}
	taken := map[string]bool{}
	for i := range rules {
		if wanted[i] = rules[i].Name; wanted[i] == "" {
			wanted[i] = rules[i].defaultName()
		} else {
			taken[wanted[i]] = true
		}
		claims[wanted[i]]++
	}
	for i, name := range wanted {
		if rules[i].Name != "" {
			continue
		}
		if claims[name] > 1 {
			name += "-" + shortDigest(rules[i].String())
		}
		// Only identical rules get this far, so their order cannot matter.
		for stem := name; taken[name]; {
			claims[stem]++
			name = fmt.Sprintf("%s-%d", stem, claims[stem]+1)
		}
		rules[i].Name, taken[name] = name, true
	}
}

func (r *Rule) defaultName() string {
	words := []string{r.Action()}
	for _, entry := range r.tree().Entries {
		switch {
		case slices.Contains([]string{"partition", "isolate", "down", "crash", "pause"}, entry.Key):
			words = appendWords(words, entry.Value)
		case slices.Contains([]string{"from", "to", "between", "link", "match", "at"}, entry.Key):
			words = appendWords(words, &yamldoc.Node{Entries: []yamldoc.Entry{entry}})
		}
	}
	// A dot would split the name in the path of an override.
	name := strings.NewReplacer(".", "_", NodeVariable, "NODE").Replace(strings.Join(words, "-"))
	if len(name) > longestDefaultName || yamldoc.CheckName(name) != nil {
		return words[0] + "-" + shortDigest(name)
	}
	return name
}

// appendWords adds the keys and values in n, less the keys that go without saying.
func appendWords(words []string, n *yamldoc.Node) []string {
	if n.Kind == yamldoc.Scalar {
		return append(words, n.Text)
	}
	for _, item := range n.Items {
		words = appendWords(words, item)
	}
	for _, entry := range n.Entries {
		if !slices.Contains([]string{"between", "match", "proto", "type"}, entry.Key) {
			words = append(words, entry.Key)
		}
		words = appendWords(words, entry.Value)
	}
	return words
}

// shortDigest is long enough that a few of a hundred thousand rules rarely share one.
func shortDigest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%x", sum[:5])
}
