package aws

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/testenv"
)

// service is botocore's model of one of AWS's APIs.
type service struct {
	Metadata   struct{ Protocol string }
	Operations map[string]struct{ Input, Output member }
	Shapes     map[string]struct {
		Type     string
		Members  map[string]member
		Member   member
		Required []string
		Enum     []any
	}
}

type member struct{ Shape, LocationName, QueryName string }

// schema describes a shape as a request's parameters spell it, or else as a reply's elements do.
func (s *service) schema(name string, request bool) *judge.Schema {
	shape := s.Shapes[name]
	schema := &judge.Schema{Enum: shape.Enum, Properties: map[string]*judge.Schema{}}
	inner := func(m member) *judge.Schema {
		if request {
			return s.schema(m.Shape, true)
		}
		return &judge.Schema{Items: s.schema(m.Shape, false)}
	}
	switch shape.Type {
	case "integer", "long":
		return judge.Integer
	case "boolean":
		schema.Enum = []any{"true", "false"}
	case "list":
		if request {
			schema.Values = inner(shape.Member)
		} else {
			schema.Properties[cmp.Or(shape.Member.LocationName, "member")] = inner(shape.Member)
		}
	case "structure":
		for field, m := range shape.Members {
			spelt := cmp.Or(m.LocationName, field)
			if request && s.Metadata.Protocol == "ec2" {
				spelt = cmp.Or(m.QueryName, strings.ToUpper(spelt[:1])+spelt[1:])
			}
			if schema.Properties[spelt] = inner(m); slices.Contains(shape.Required, field) {
				schema.Required = append(schema.Required, spelt)
			}
		}
	}
	return schema
}

// nest turns a parameter A.1.B into {"A": {"1": {"B": ...}}}.
func nest(form url.Values) map[string]any {
	root := map[string]any{}
	for name := range form {
		at, path := root, strings.Split(strings.ReplaceAll(name, ".member.", "."), ".")
		for _, step := range path[:len(path)-1] {
			if at[step] == nil {
				at[step] = map[string]any{}
			}
			at = at[step].(map[string]any)
		}
		at[path[len(path)-1]] = form.Get(name)
	}
	return root
}

// findModel looks in each conda environment on PATH, such as the one that moto is installed in.
func findModel(api string) string {
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		if files, _ := filepath.Glob(filepath.Join(bin, "../lib/python*/site-packages/botocore/data", api, "service-2.json")); len(files) > 0 {
			return files[0]
		}
	}
	return ""
}

// botocoreSchemas returns those of each "VERSION ACTION".
var botocoreSchemas = sync.OnceValue(func() map[string]func() (request, reply *judge.Schema) {
	schemas := map[string]func() (*judge.Schema, *judge.Schema){}
	for _, api := range []string{"ec2/2016-11-15", "elb/2012-06-01", "elbv2/2015-12-01", "sts/2011-06-15"} {
		file := findModel(api)
		if file == "" {
			return nil
		}
		s := &service{}
		judge.Read(file, s)
		for action, operation := range s.Operations {
			schemas[path.Base(api)+" "+action] = sync.OnceValues(func() (*judge.Schema, *judge.Schema) {
				reply := s.schema(operation.Output.Shape, false)
				if s.Metadata.Protocol != "ec2" {
					reply = &judge.Schema{Properties: map[string]*judge.Schema{action + "Result": {Items: reply}}}
				}
				return s.schema(operation.Input.Shape, true).Allow("Action", "Version"), reply
			})
		}
	}
	return schemas
})

// botocore is nil where that is not installed, which TestTheJudge reports.
func botocore() cloudtest.Judge {
	if botocoreSchemas() == nil {
		return nil
	}
	return func(e cloudtest.Exchange) error {
		form, err := url.ParseQuery(string(e.Request))
		describe := botocoreSchemas()[form.Get("Version")+" "+form.Get("Action")]
		if describe == nil {
			return errors.Join(err, fmt.Errorf("there is no action %s", form.Get("Action")))
		}
		request, reply := describe()
		if err := request.CheckRequest(nest(form)); err != nil || e.Status != http.StatusOK {
			return err
		}
		var root judge.Element
		if err := xml.Unmarshal(e.Reply, &root); err != nil {
			return err
		}
		return reply.CheckReply(root.Value())
	}
}

func TestTheJudge(t *testing.T) {
	if botocore() == nil {
		testenv.Missing(t, "no conda environment on PATH has botocore")
	}
	const run = "POST / Action=RunInstances&Version=2016-11-15&MaxCount=1"
	judge.WantVerdicts(t, botocore(), map[string]string{
		run + "&MinCount=1&NetworkInterface.1.SecurityGroupId.1=sg-1": "",
		run: "missing property 'MinCount'",
		run + "&MinCount=1&NetworkInterface.1.Groups.1=sg-1":    "'Groups' not allowed",
		run + "&MinCount=1&MetadataOptions.HttpTokens=Required": "value must be one of",
	})
}
