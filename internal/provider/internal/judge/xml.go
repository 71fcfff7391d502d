package judge

import (
	"encoding/xml"
	"slices"
	"strings"
)

// Element is any XML.
type Element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []Element  `xml:",any"`
}

// Value returns the element as JSON. A leaf is its text, and anything else has the list of its children of each name.
func (e Element) Value() any {
	if len(e.Children) == 0 {
		return strings.TrimSpace(e.Text)
	}
	children := map[string]any{}
	for _, child := range e.Children {
		list, _ := children[child.XMLName.Local].([]any)
		children[child.XMLName.Local] = append(list, child.Value())
	}
	return children
}

// Attribute returns "" if there is none of that name.
func (e Element) Attribute(name string) string {
	if i := slices.IndexFunc(e.Attributes, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return e.Attributes[i].Value
	}
	return ""
}

// Integer is the Schema of text that is a whole number.
var Integer = &Schema{Pattern: `^-?\d+$`}

// XSD returns the Schema for the Value of an element that an XML Schema declares. It checks names and integers.
func XSD(declaration Element) *Schema {
	if declaration.Attribute("type") == "xs:integer" {
		return Integer
	}
	schema := &Schema{Properties: map[string]*Schema{}}
	var collect func(Element)
	collect = func(parent Element) {
		for _, child := range parent.Children {
			switch child.XMLName.Local {
			case "element":
				schema.Properties[child.Attribute("name")+child.Attribute("ref")] = &Schema{Items: XSD(child)}
			case "any":
				schema.Values = &Schema{}
			default:
				collect(child)
			}
		}
	}
	collect(declaration)
	return schema
}
