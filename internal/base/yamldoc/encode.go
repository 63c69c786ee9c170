package yamldoc

import (
	"reflect"
	"slices"
)

// Encode returns the shortest tree that decodes to the value.
func Encode[T any](c *Codec, value T) *Node { return c.encode(reflect.ValueOf(value)) }

func (c *Codec) encode(v reflect.Value) *Node {
	if form := c.forms[v.Type()]; form.encode != nil {
		return form.encode(c, v)
	}
	switch {
	case isRecord(v.Type()):
		return c.encodeStruct(v)
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		list := &Node{Kind: List, Items: make([]*Node, v.Len())}
		for i := range list.Items {
			list.Items[i] = c.encode(v.Index(i))
		}
		return list
	case v.Kind() == reflect.Pointer && (v.Elem().Kind() != reflect.Struct || isRecord(v.Type().Elem())):
		return c.encode(v.Elem())
	}
	return encodeScalar(v)
}

// Has reports whether Encode would write a key of the struct, at a small part of its cost.
func Has[T any](value *T, name string) bool {
	keys := keysOf(reflect.TypeFor[T]())
	i := slices.IndexFunc(keys, func(key Key) bool { return key.Name == name })
	return keys[i].writes(reflect.ValueOf(value).Elem().FieldByIndex(keys[i].index))
}

func (key *Key) writes(field reflect.Value) bool {
	return key.required || !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0)
}

func (c *Codec) encodeStruct(v reflect.Value) *Node {
	result := &Node{Kind: Map}
	short := false
	for _, key := range keysOf(v.Type()) {
		field := v.FieldByIndex(key.index)
		if !key.writes(field) {
			continue
		}
		value := c.encode(field)
		if value.Kind == List && len(value.Items) == 1 && (field.Type() == reflect.TypeFor[[]string]() && isPlain(value.Items[0]) || hasOwnText(field.Type().Elem())) {
			value = value.Items[0]
		}
		result.Entries = append(result.Entries, Entry{Key: key.Name, Value: value})
		short = key.short
	}
	if short && len(result.Entries) == 1 {
		return result.Entries[0].Value
	}
	return result
}
