package wire

import "testing"

func TestTypeTableIsConsistent(t *testing.T) {
	for i, entry := range types {
		kind := Type(i)
		if known := kind >= Data && kind < TypeLimit; known != (entry.name != "") || known != (kind.Travels() || kind.Local()) {
			t.Errorf("%v has the entry %v, and TypeLimit is %d", kind, entry, TypeLimit)
		}
		if kind.OnConnection() != kind.has(changesState|hasFeedback|idle) {
			t.Errorf("%v must be on a connection exactly if it opens, ends, acknowledges or keeps one alive", kind)
		}
	}
	// Scenario files find a type by its place in this list.
	for i, name := range TypeNames() {
		if kind := Data + Type(i); kind.String() != name {
			t.Errorf("%s is listed in the place of %v", name, kind)
		}
	}
}
