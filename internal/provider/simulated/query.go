package simulated

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// ConsoleOutput implements cloud.ConsoleReader.
func (c *connection) ConsoleOutput(ctx context.Context, ref cloud.Ref) (output []byte, err error) {
	s, err := c.Existing(ctx, ref)
	if err == nil {
		err = c.call(ctx, http.MethodGet, instancePath(s.ID)+"/console", nil, &output)
	}
	return output, err
}

// Check implements cloud.Checker.
func (c *connection) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	if err := c.call(ctx, http.MethodGet, "/image?name="+url.QueryEscape(ref.Config.Summary().Image), nil, nil); err != nil {
		return nil, err
	}
	return []string{"image"}, nil
}

// console is what an instance has written.
func (a *account) console(id string) ([]byte, error) {
	instance, err := a.get(id)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Booting %s, a %s instance, from the image %q\n", instance.Name, instance.Size, instance.Image)
	fmt.Fprintf(&text, "Read %d bytes of user data\n", len(a.userData[id]))
	for _, event := range a.events {
		if event.ID == id {
			fmt.Fprintf(&text, "%s %s\n", event.Time.UTC().Format(time.RFC3339), event.Action)
		}
	}
	return []byte(text.String() + instance.Console), nil
}
