package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/vianet/vianet/internal/base/text"
)

const nullTag, mergeTag = "!!null", "!!merge"

// harmlessTags say what the Go type says already.
var harmlessTags = []string{"!!str", "!!int", "!!float", "!!bool", nullTag, mergeTag, "!!map", "!!seq"}

type anchor struct {
	node   *Node
	values int
}

func (r *reader) at(node *yaml.Node) Place { return r.place(node.Line, node.Column) }

// convert takes a node that is inside so many lists and maps.
func (r *reader) convert(node *yaml.Node, depth int) (result *Node, err error) {
	at, before := r.at(node), r.values
	r.values += 1 + len(node.Value)/bytesPerValue
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(harmlessTags, node.Tag):
		return nil, at.Errorf("the tag %s means nothing here", text.Quote(node.Tag)).Hintf(`remove it, or quote text that starts with "!"`)
	case node.Kind == yaml.AliasNode:
		return r.alias(node.Value, at)
	case node.Kind == yaml.ScalarNode && node.Tag == nullTag:
		result = &Node{At: at, Text: node.Value}
	case node.Kind == yaml.ScalarNode && node.Style&quotedStyles != 0:
		result = &Node{Kind: Scalar, Text: node.Value, At: at}
	case node.Kind == yaml.ScalarNode:
		// Accents are composed, so that names that look the same are the same.
		result = &Node{Kind: Scalar, Text: norm.NFC.String(node.Value), At: at}
	case depth == MaxDepth:
		return nil, tooDeep(at)
	case node.Kind == yaml.SequenceNode:
		result, err = r.list(node, depth+1)
	default:
		result, err = r.mapping(node, depth+1)
	}
	if node.Anchor != "" {
		r.anchors[node.Anchor] = anchor{result, r.values - before}
	}
	return result, err
}

func (r *reader) alias(name string, at Place) (*Node, error) {
	target, ok := r.anchors[name]
	if !ok {
		return nil, at.Errorf("no anchor %s ends before this alias", text.Quote(name)).
			Hintf(`define it above with "&", or quote text that starts with "*"`)
	}
	r.values += target.values
	if r.values > maxValues {
		return nil, at.Errorf("aliases expand the file to more than %d values", maxValues).
			Hintf("that is the limit; do aliases refer to lists of aliases?")
	}
	return target.node, nil
}

func (r *reader) list(node *yaml.Node, depth int) (*Node, error) {
	if len(node.Content) > MaxItems {
		return nil, tooLong(r.at(node.Content[MaxItems]))
	}
	list := &Node{Kind: List, At: r.at(node), Items: make([]*Node, len(node.Content))}
	for i, item := range node.Content {
		var err error
		if list.Items[i], err = r.convert(item, depth); err != nil {
			return nil, Under(Index(i), err)
		}
		node.Content[i] = nil // so that a long list is not in memory twice
	}
	return list, nil
}

func (r *reader) mapping(node *yaml.Node, depth int) (*Node, error) {
	if len(node.Content) > 2*maxKeys {
		return nil, r.at(node.Content[2*maxKeys]).Errorf("this map has more than %d keys", maxKeys).Hintf("that is the limit; is this the right file?")
	}
	result := &Node{Kind: Map, At: r.at(node), Entries: make([]Entry, 0, len(node.Content)/2)}
	seen := map[string]int{}
	var merged []*Node
	merges := false
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := r.key(pair[0], depth)
		if err != nil {
			return nil, err
		}
		value, err := r.convert(pair[1], depth)
		if err != nil {
			return nil, Under(key.Text, err)
		}
		switch first, repeated := seen[strings.ToLower(key.Text)]; {
		case repeated:
			return nil, repeatedKey(key, result.Entries[first].At)
		case pair[0].Tag != mergeTag:
			seen[strings.ToLower(key.Text)] = len(result.Entries)
			result.Entries = append(result.Entries, Entry{key.Text, key.At, value})
		case merges: // readers differ on which of the two wins
			return nil, Under(key.Text, key.At.Errorf("the key is repeated").Hintf("give it a list, as in <<: [*first, *second]"))
		case value.Kind == List:
			merged, merges = value.Items, true
		default:
			merged, merges = []*Node{value}, true
		}
	}
	return result, merge(result, merged, seen)
}

func (r *reader) key(node *yaml.Node, depth int) (*Node, error) {
	switch key, err := r.convert(node, depth); {
	case err != nil:
		return nil, err
	case key.Kind == List || key.Kind == Map:
		return nil, r.at(node).Errorf("a list or a map cannot be a key").Hintf("quote text that starts with a bracket")
	case len(key.Text) > maxKeyLength:
		return nil, r.at(node).Errorf("this key is longer than %d bytes", maxKeyLength).Hintf(`quote text that holds ": "`)
	default:
		return key, nil
	}
}

// merge adds the keys of other maps. A map's own keys, which are seen, beat merged
// ones, and earlier merges beat later ones.
func merge(into *Node, others []*Node, seen map[string]int) error {
	for _, other := range others {
		if other.Kind != Map {
			return other.At.Errorf(`"<<" merges only keys and values`).Hintf("give it an alias of a map, as in <<: *defaults")
		}
		for _, entry := range other.Entries {
			if _, have := seen[strings.ToLower(entry.Key)]; !have {
				seen[strings.ToLower(entry.Key)] = len(into.Entries)
				into.Entries = append(into.Entries, entry)
			}
		}
	}
	return nil
}

func repeatedKey(key *Node, first Place) error {
	err := key.At.Errorf("the key is repeated").Hintf("keep one of the two")
	if first.Line > 0 {
		err.Hint += "; the first is at " + first.String()
	}
	return Under(key.Text, err)
}
