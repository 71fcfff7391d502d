package cloudtest

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// sparseReplies records each step of a machine's life, and replays it once for each field of its replies, with that
// field missing. Whatever the step then returns, it must not panic.
func sparseReplies(d *driver) {
	tried := map[string]bool{}
	sparing := func(s step) step {
		return func(_ cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
			// Each run has its own connection, so that all make the same logins and look-ups.
			run := func(meter func(http.RoundTripper) http.RoundTripper) (cloud.Progress, error) {
				account := d.Account
				account.HTTP, account.Meter = &http.Client{Transport: meter(d.Account.HTTP.Transport)}, meter
				connected, err := d.suite.Provider.Connect(ctx, account)
				if err != nil {
					return cloud.Progress{}, err
				}
				return s(connected, ctx, ref)
			}
			recorded := &recording{}
			progress, err := run(recorded.record)
			for i, original := range recorded.exchanges {
				for field, body := range withoutEachField(original.Reply) {
					if key := original.Method + field; !tried[key] && (d.suite.Mandatory == nil || !d.suite.Mandatory.MatchString(field)) {
						tried[key] = true
						failure := cloud.Guard(func() error {
							_, err := run(recorded.replay(i, body))
							return err
						})
						if panicked, ok := errors.AsType[*cloud.PanicError](failure); ok {
							d.Errorf("with no %s in the reply to %s %s: %v\n%s", field, original.Method, original.URL.Path, panicked, panicked.Stack)
						}
					}
				}
			}
			return progress, err
		}
	}
	m := d.newMachine()
	d.record(m, d.must("Ensure", m, sparing(ensure)))
	d.settle(m)
	d.must("the calls on a running instance", m, sparing(useInstance))
	d.advance(time.Hour)
	d.must("Delete", m, sparing(cloud.Cloud.Delete))
	d.needs(len(tried) > 0, "replies in JSON or XML")
}

func useInstance(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	_, listErr := c.List(ctx, cloud.Filter{Installation: installation})
	_, shapeErr := c.Shape(ctx, ref.Config)
	var rebootErr error
	if rebooter, ok := c.(cloud.Rebooter); ok {
		rebootErr = rebooter.Reboot(ctx, ref)
	}
	return cloud.Progress{Done: true}, errors.Join(listErr, shapeErr, rebootErr)
}

// withoutEachField maps the path of each field of a JSON or XML document to the document without it.
func withoutEachField(document []byte) map[string][]byte {
	sparse := map[string][]byte{}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var root any
	if decoder.Decode(&root) != nil {
		return withoutEachElement(document)
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(path, item)
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				field := value[name]
				delete(value, name)
				sparse[path+"."+name], _ = json.Marshal(root) // it was decoded a moment ago
				value[name] = field
				walk(path+"."+name, field)
			}
		}
	}
	walk("", root)
	return sparse
}

func withoutEachElement(document []byte) map[string][]byte {
	type element struct {
		path  string
		start int64
	}
	sparse, open, decoder := map[string][]byte{}, []element{{}}, xml.NewDecoder(bytes.NewReader(document))
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return sparse
		}
		switch last := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			open = append(open, element{last.path + "/" + token.Name.Local, start})
		case xml.EndElement:
			open = open[:len(open)-1]
			sparse[last.path] = slices.Concat(document[:last.start], document[decoder.InputOffset():])
		}
	}
}
