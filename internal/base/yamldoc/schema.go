package yamldoc

import (
	"reflect"
	"time"
)

// A Schema is a JSON Schema, of draft 7, which is what editors know best.
type Schema struct {
	Dialect     string    `json:"$schema,omitzero"`
	Ref         string    `json:"$ref,omitzero"`
	Title       string    `json:"title,omitzero"`
	Description string    `json:"description,omitzero"`
	AnyOf       []*Schema `json:"anyOf,omitzero"`
	Type        []string  `json:"type,omitzero"`

	Enum     []string `json:"enum,omitzero"`
	Pattern  string   `json:"pattern,omitzero"`
	Examples []string `json:"examples,omitzero"`
	Minimum  *int     `json:"minimum,omitzero"`
	Maximum  *int     `json:"maximum,omitzero"`

	Items    *Schema `json:"items,omitzero"`
	MinItems int     `json:"minItems,omitzero"`
	MaxItems int     `json:"maxItems,omitzero"`

	Properties           map[string]*Schema `json:"properties,omitzero"`
	PatternProperties    map[string]*Schema `json:"patternProperties,omitzero"`
	AdditionalProperties *bool              `json:"additionalProperties,omitzero"`
	Required             []string           `json:"required,omitzero"`
}

// Amend takes a type and its usual schema, and returns the true one.
type Amend func(reflect.Type, *Schema) *Schema

// Describe returns the schema of the documents that decode to a T, in the letter
// case that Encode writes. Reflection cannot see what a Custom form or a type's own
// text accepts, so amend is given each type's usual schema and returns the true one.
func Describe[T any](c *Codec, amend Amend) *Schema {
	s := describer{c, amend}.describe(reflect.TypeFor[T](), false)
	s.Dialect = "http://json-schema.org/draft-07/schema#"
	return s
}

type describer struct {
	*Codec
	amend Amend
}

// describe marks keys as required only in the items of a list. Any other value may be merged over one that
// has them.
func (d describer) describe(t reflect.Type, inList bool) *Schema {
	var s *Schema
	switch {
	case t == reflect.TypeFor[*Node]():
		s = &Schema{}
	case t.Kind() == reflect.Pointer:
		return d.describe(t.Elem(), inList)
	case d.forms[t].choices != nil:
		s = &Schema{Enum: d.forms[t].choices}
	case isRecord(t):
		s = d.record(t, inList)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		s = &Schema{Type: []string{"array"}, Items: d.describe(t.Elem(), true)}
		if isText(t.Elem()) {
			s.Type = append(s.Type, textTypes()...)
		}
		if t.Kind() == reflect.Array {
			s.MinItems, s.MaxItems = t.Len(), t.Len()
		}
	default:
		s = describeScalar(t)
	}
	return d.amend(t, s)
}

func (d describer) record(t reflect.Type, inList bool) *Schema {
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, AdditionalProperties: new(false)}
	result := s
	for _, key := range keysOf(t) {
		field := t.FieldByIndex(key.index).Type
		value := d.describe(field, inList)
		value.Description = key.Help
		if key.nonzero && value.Minimum != nil {
			value.Minimum = new(1)
		} else if key.nonzero && value.Items != nil {
			value.MinItems = 1
		}
		if key.short {
			result = &Schema{AnyOf: []*Schema{s, d.describe(field, inList)}}
		}
		if !key.required {
			value.orNull()
		} else if inList {
			s.Required = append(s.Required, key.Name)
		}
		s.Properties[key.Name] = value
	}
	return result
}

// orNull allows the null that unsets a key.
func (s *Schema) orNull() {
	if s.Enum != nil {
		s.AnyOf, s.Enum = []*Schema{{Enum: s.Enum}}, nil
	}
	if s.AnyOf != nil {
		s.AnyOf = append(s.AnyOf, &Schema{Type: []string{"null"}})
	} else {
		s.Type = append(s.Type, "null")
	}
}

// textTypes are the JSON types that other YAML parsers may give to text such as 010 or no.
func textTypes() []string { return []string{"string", "number", "boolean"} }

func describeScalar(t reflect.Type) *Schema {
	switch {
	case isText(t), t == reflect.TypeFor[time.Duration]():
		return &Schema{Type: textTypes()}
	case t.Kind() == reflect.Bool:
		return &Schema{AnyOf: []*Schema{{Type: []string{"boolean"}}, {Enum: []string{"yes", "no", "on", "off"}}}}
	}
	return &Schema{Type: []string{"integer", "string"}, Minimum: new(0), Pattern: `^[0-9][0-9_.eE+]*$`}
}
