package scenarios

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/internal/optionkeys"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/topology"
)

// FormatVersion is the newest version of the files that this package reads and writes.
const FormatVersion = 2

const (
	defaultCase  = "default"
	defaultSeed  = 1
	defaultNodes = 2
)

// document is the keys at the top of a file.
type document struct {
	Version int `json:"version" file:"nonzero" help:"the version of the file format"`
	settings
	Cases []*yamldoc.Node `json:"cases" file:"nonzero" help:"variations on the other keys, each with a name"`
}

// settings is the keys that the file, a case and a flag can each set.
type settings struct {
	Name        string  `json:"name" help:"the name of the scenario or case"`
	Description string  `json:"description" help:"any text"`
	Seed        *uint64 `json:"seed" help:"decides every random draw"`
	topology.Config
	Faults        []faults.Rule    `json:"faults" help:"rules that drop, delay or change frames"`
	CommandFaults []faults.Rule    `json:"command_faults" help:"rules that the workload added itself when this was recorded, and will add again"`
	Workload      workloads.Config `json:"workload" help:"what runs on the nodes"`
	Timeout       time.Duration    `json:"timeout" file:"nonzero" help:"how long the workload may take: 60s"`
	Expect        *Expect          `json:"expect" help:"pass, fail, a kind of failure, or {kind, node, status, output}"`
	Hunt          *Hunt            `json:"hunt" help:"which faults a hunt tries"`
	Found         *Found           `json:"found" help:"the failure that was recorded, which replay checks"`
}

// codec knows the types that are not written in the usual way.
var codec = yamldoc.NewCodec(
	yamldoc.Enum("kind of NIC", topology.NICKinds()...),
	yamldoc.Enum("architecture", arch.All()...),
	yamldoc.Enum("protocol", faults.Protos()...),
	yamldoc.Enum("frame type", faults.Types()...),
	yamldoc.Enum("kind of failure", node.Kinds()...),
	yamldoc.Enum("kind of fault", FaultKinds()...),
	yamldoc.Custom(decodeNodes, encodeNodes),
	yamldoc.Custom(decodeWorkload, encodeWorkload),
	yamldoc.Custom(decodeWords, nil),
	yamldoc.Custom(decodeExpect, encodeExpect),
	yamldoc.Custom(decodePattern, nil),
)

// nodeList is []topology.Node without its custom form.
type nodeList []topology.Node

// nodeSettings is a node without its name, which is its key.
type nodeSettings struct {
	topology.Node
	Name struct{} // hides the node's own
}

// decodeNodes reads a count, a list of names, or a map of name to settings.
func decodeNodes(c *yamldoc.Codec, n *yamldoc.Node, nodes *[]topology.Node) error {
	switch {
	case n.Kind == yamldoc.Patch:
		return yamldoc.Decode(c, n, (*nodeList)(nodes))
	case n.Kind == yamldoc.Map:
		return mergeNodes(c, n, nodes)
	case n.Kind == yamldoc.Scalar && !listOfNames.MatchString(n.Text):
		var count int
		if err := yamldoc.Decode(c, n, &count); err != nil {
			return n.At.Errorf("expected a number of nodes, or their names").Hintf(nodesHint)
		}
		if err := checkNodeCount(n, count); err != nil {
			return err
		}
		*nodes = topology.Numbered(count)
		return nil
	}
	var names []string
	if err := yamldoc.Decode(c, n, &names); err != nil {
		return err
	}
	*nodes = make([]topology.Node, len(names))
	for i, name := range names {
		(*nodes)[i].Name = name
	}
	return checkNodeCount(n, len(names))
}

const nodesHint = "write it as in 4, [client, server] or {client: {}, server: {nic: veth}}"

// listOfNames tells "a,b" from "1,000".
var listOfNames = regexp.MustCompile(`\pL.*,|,.*\pL`)

// mergeNodes changes the nodes that are there already and adds the others.
func mergeNodes(c *yamldoc.Codec, n *yamldoc.Node, nodes *[]topology.Node) error {
	merged := append([]topology.Node(nil), *nodes...)
	index := map[string]int{}
	for i, known := range merged {
		index[known.Name] = i
	}
	for _, entry := range n.Entries {
		i, known := index[entry.Key]
		if !known {
			i, merged = len(merged), append(merged, topology.Node{})
		}
		own := nodeSettings{Node: merged[i]}
		if err := yamldoc.Decode(c, entry.Value, &own); err != nil {
			return yamldoc.Under(entry.Key, err)
		}
		own.Node.Name = entry.Key
		merged[i] = own.Node
	}
	*nodes = merged
	return checkNodeCount(n, len(merged))
}

func checkNodeCount(n *yamldoc.Node, count int) error {
	switch {
	case count == 0:
		return n.At.Errorf("a cluster needs a node").Hintf(nodesHint)
	case count > maxNodes:
		return n.At.Errorf("%d nodes are too many", count).Hintf("the most is %d", maxNodes)
	}
	return nil
}

func encodeNodes(c *yamldoc.Codec, nodes []topology.Node) *yamldoc.Node {
	byName := &yamldoc.Node{Kind: yamldoc.Map}
	numbered, bare := true, true
	for i, member := range nodes {
		own := yamldoc.Encode(c, nodeSettings{Node: member})
		byName.Entries = append(byName.Entries, yamldoc.Entry{Key: member.Name, Value: own})
		numbered = numbered && member.Name == "n"+strconv.Itoa(i+1)
		bare = bare && len(own.Entries) == 0
	}
	switch {
	case !bare:
		return byName
	case numbered:
		return yamldoc.Encode(c, len(nodes))
	}
	return yamldoc.Encode(c, nodeNames(nodes))
}

func nodeNames(nodes []topology.Node) []string {
	names := make([]string, len(nodes))
	for i := range nodes {
		names[i] = nodes[i].Name
	}
	return names
}

// usualWorkload is workloads.Config without its custom form, and so without its options.
type usualWorkload workloads.Config

// decodeWorkload lets a case name a different workload from its file's. The case then inherits only the
// options that its own workload takes.
func decodeWorkload(c *yamldoc.Codec, n *yamldoc.Node, w *workloads.Config) error {
	name := n
	if n.Kind != yamldoc.Scalar {
		name = n.Get("name")
	}
	if name != nil {
		chosen, err := yamldoc.Choose(name, "workload", workloads.Names())
		if err != nil {
			return err
		}
		if lowerCase := workloads.Names()[chosen]; lowerCase != w.Name {
			*w = w.As(lowerCase)
		}
	} else if commands := n.Get("commands"); commands != nil && commands.Kind == yamldoc.List {
		*w = w.WithCommands()
	}
	keys := slices.Concat([]string{"name"}, optionkeys.All(), []string{"dir", "commands"})
	for _, entry := range n.Entries {
		if !slices.Contains(keys, strings.ToLower(entry.Key)) {
			return yamldoc.UnknownKey(entry, keys)
		}
	}
	rest := *n
	rest.Entries = nil
	for _, entry := range n.Entries {
		switch key := strings.ToLower(entry.Key); key {
		case "name", "dir", "commands":
			rest.Entries = append(rest.Entries, entry)
		default:
			value, err := optionkeys.Normalize(key, entry.Value)
			if err != nil {
				return err
			}
			*w = w.With(key, cmp.Or(value, &yamldoc.Node{}).Text)
		}
	}
	lowerCase := w.Name
	err := yamldoc.Decode(c, &rest, (*usualWorkload)(w))
	w.Name = lowerCase
	return err
}

func encodeWorkload(c *yamldoc.Codec, w workloads.Config) *yamldoc.Node {
	if len(w.Options) == 0 {
		return yamldoc.Encode(c, usualWorkload(w))
	}
	n := &yamldoc.Node{Kind: yamldoc.Map, Entries: []yamldoc.Entry{{Key: "name", Value: yamldoc.Encode(c, w.Name)}}}
	for _, key := range w.Keys() {
		if text := w.Options[key]; text != "" {
			value := yamldoc.Encode(c, text)
			typed, _ := optionkeys.Normalize(key, value) // a wrong value stays text, for Load to refuse
			n.Entries = append(n.Entries, yamldoc.Entry{Key: key, Value: cmp.Or(typed, value)})
		}
	}
	return n
}

// decodeWords refuses a line that looks meant for a shell, rather than guess where its words end.
func decodeWords(c *yamldoc.Codec, n *yamldoc.Node, words *workloads.Words) error {
	if n.Kind == yamldoc.Scalar && strings.ContainsAny(n.Text, " \t\n,") {
		return n.At.Errorf("expected a list of words, since no shell splits them").
			Hintf("write it as in [./server, --port, 80], or [sh, -c, 'a line for the shell']")
	}
	return yamldoc.Decode(c, n, (*[]string)(words))
}

// usualExpect is Expect without its custom form.
type usualExpect Expect

func decodeExpect(c *yamldoc.Codec, n *yamldoc.Node, e *Expect) error {
	if n.Kind != yamldoc.Scalar {
		e.Fail = true
		return yamldoc.Decode(c, n, (*usualExpect)(e))
	}
	outcomes := []Expect{{}, {Fail: true}}
	for _, kind := range node.Kinds() {
		outcomes = append(outcomes, Expect{Fail: true, Kind: kind})
	}
	var names []string
	for _, outcome := range outcomes {
		names = append(names, outcome.String())
	}
	chosen, err := yamldoc.Choose(n, "outcome", names)
	*e = outcomes[chosen]
	return err
}

func encodeExpect(c *yamldoc.Codec, e Expect) *yamldoc.Node {
	if e.Node == "" && e.Status == 0 && e.Output == nil {
		return yamldoc.Encode(c, e.String())
	}
	return yamldoc.Encode(c, usualExpect(e))
}

func decodePattern(c *yamldoc.Codec, n *yamldoc.Node, pattern **regexp.Regexp) error {
	var source string
	err := yamldoc.Decode(c, n, &source)
	if err != nil {
		return err
	}
	if *pattern, err = regexp.Compile(source); err != nil {
		return n.At.Errorf("%v", err).Hintf(`the syntax is Go's; put \ before a character that should stand for itself`)
	}
	return nil
}
