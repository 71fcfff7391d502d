// Package judge checks a provider's requests, and its fake's replies, against a description of the cloud that its
// vendor or others have published. Each sort of description becomes JSON Schemas, which a library then applies.
package judge

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// Operation is one method on one path of a JSON API.
type Operation struct {
	// Path has its parameters in braces. It is matched against the end of a request's path.
	Method, Path string
	// Describe is called at most once.
	Describe func() Description
}

// Description is what an Operation takes and gives.
type Description struct {
	// Query names the parameters. If it is nil they are not checked.
	Query []string
	// Request is nil if there is no body.
	Request *Schema
	// Replies has the successful ones by status, or under 0 for all. A nil Schema is not checked.
	Replies map[int]*Schema
}

var parameter = regexp.MustCompile(`\\\{.*?\\\}`)

// API judges by operations. It rejects a request that is none of them, unless the path matches unjudged.
func API(operations []Operation, unjudged string) cloudtest.Judge {
	type route struct {
		Operation
		pattern *regexp.Regexp
	}
	var routes []route
	for _, o := range operations {
		o.Describe = sync.OnceValue(o.Describe)
		routes = append(routes, route{o, regexp.MustCompile(parameter.ReplaceAllString(regexp.QuoteMeta(o.Path), "[^/]+") + "/?$")})
	}
	// The most specific comes first.
	slices.SortFunc(routes, func(a, b route) int {
		return len(parameter.ReplaceAllString(regexp.QuoteMeta(b.Path), "")) - len(parameter.ReplaceAllString(regexp.QuoteMeta(a.Path), ""))
	})
	exempt := regexp.MustCompile("^(" + unjudged + ")$")
	return func(e cloudtest.Exchange) error {
		if exempt.MatchString(e.URL.Path) {
			return nil
		}
		i := slices.IndexFunc(routes, func(r route) bool {
			return r.Method == e.Method && strings.Contains(e.URL.Path, lastLiteral(r.Path)) && r.pattern.MatchString(e.URL.EscapedPath())
		})
		if i < 0 {
			return errors.New("the API has no such operation")
		}
		return routes[i].Describe().judge(e)
	}
}

// Amend corrects the descriptions of the operations whose "METHOD PATH" match a pattern, where they are known to be wrong.
func Amend(operations []Operation, pattern string, correct func(*Description)) {
	matches := regexp.MustCompile("^(" + pattern + ")$").MatchString
	for i, o := range operations {
		if matches(o.Method + " " + o.Path) {
			operations[i].Describe = func() Description {
				d := o.Describe()
				correct(&d)
				return d
			}
		}
	}
}

// lastLiteral spares most routes their regular expression.
func lastLiteral(path string) string {
	return path[strings.LastIndex(path, "}")+1:]
}

func (d Description) judge(e cloudtest.Exchange) error {
	for _, name := range slices.Sorted(maps.Keys(e.URL.Query())) {
		if d.Query != nil && !slices.Contains(d.Query, name) {
			return fmt.Errorf("the operation has no parameter %s", name)
		}
	}
	request, err := decode(e.Request)
	if err == nil {
		err = d.Request.CheckRequest(request)
	}
	if err != nil || e.Status >= http.StatusMultipleChoices {
		return err
	}
	schema, known := d.Replies[e.Status]
	if !known {
		if schema, known = d.Replies[0]; !known {
			return fmt.Errorf("the operation does not answer with the status %d", e.Status)
		}
	}
	reply, err := decode(e.Reply)
	if err != nil {
		return err
	}
	return schema.CheckReply(reply)
}

func decode(body []byte) (any, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, nil
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(body))
}
