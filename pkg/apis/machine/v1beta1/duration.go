package v1beta1

import (
	"encoding/json"
	"time"
)

// Duration is a length of time, such as 90s, 15m or 1h30m. It reads back as it was written.
type Duration struct {
	time.Duration
	// Text is the spelling that was decoded, unless Go prints the length that way too. It is encoded for as long as
	// it gives that length, so a program need only set Duration.
	Text string
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	length, err := time.ParseDuration(text)
	if err != nil {
		return err
	}
	if *d = (Duration{Duration: length}); text != length.String() {
		d.Text = text
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) {
	if length, err := time.ParseDuration(d.Text); err == nil && length == d.Duration {
		return json.Marshal(d.Text)
	}
	return json.Marshal(d.String())
}

// OpenAPISchemaType tells the OpenAPI generator how a Duration is encoded.
func (Duration) OpenAPISchemaType() []string { return []string{"string"} }

// OpenAPISchemaFormat is empty, because JSON Schema's format "duration" is that of ISO 8601.
func (Duration) OpenAPISchemaFormat() string { return "" }
