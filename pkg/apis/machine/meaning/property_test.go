package meaning

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestChangingAnyFieldChangesTheHash(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		changes := 0
		eachPlace(t, s, func(p place) bool {
			if !isScalar(p.value.Type()) || p.value.IsZero() {
				return false
			}
			if target := reflect.Indirect(p.value); target.Kind() == reflect.Bool {
				target.SetBool(false)
			} else {
				fill(p.value, new(5000))
			}
			return true
		}, func(p place, same bool) {
			if changes++; same {
				t.Errorf("%s has changed, and the hash has not", p.path)
			}
		})
		if changes == 0 {
			t.Error("no field was tried")
		}
	})
}

func TestRespellingAnyFieldKeepsTheHash(t *testing.T) {
	respelled := 0
	for _, format := range []string{"%d", "%d.000", "%d000e-3", "+%d"} {
		eachSubject(t, func(t *testing.T, s subject) {
			eachPlace(t, s, func(p place) bool {
				if p.value.IsZero() {
					return false
				}
				switch field := reflect.Indirect(p.value).Addr().Interface().(type) {
				case *resource.Quantity:
					*field = resource.MustParse(fmt.Sprintf(format, field.Value()))
				case *runtime.RawExtension:
					var old struct{ A struct{ X int } }
					if err := json.Unmarshal(field.Raw, &old); err != nil {
						t.Fatal(err)
					}
					field.Raw = fmt.Appendf(nil, `{ "b": 5e-1, "\u0061": {"y": [1.0, 2], "x": `+strings.TrimPrefix(format, "+")+`} }`, old.A.X)
				default:
					return false
				}
				return true
			}, func(p place, same bool) {
				if respelled++; !same {
					t.Errorf("spelling %s as %s changes the hash", p.path, format)
				}
			})
		})
	}
	if respelled == 0 {
		t.Error("no field was tried")
	}
}

func TestOrderCountsInEveryListButASet(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		eachPlace(t, s, func(p place) bool {
			if p.value.Kind() != reflect.Slice || p.value.Len() < 2 || p.value.Index(0).IsZero() {
				return false
			}
			reflect.Swapper(p.value.Interface())(0, 1)
			return true
		}, func(p place, same bool) {
			marked, _ := p.schema().Extensions.GetString("x-kubernetes-list-type")
			if want := marked == "set" || marked == "map" || isSet(p.owner, p.name); same != want {
				t.Errorf("%s.%s is marked %q, and reordering it keeps the hash: %t; see the table sets", p.owner.Name(), p.name, marked, same)
			}
		})
	})
}

func TestEverySetNamesAList(t *testing.T) {
	lists := map[string]bool{}
	for _, s := range subjects() {
		for _, p := range placesIn(s.new()) {
			lists[p.owner.Name()+"."+p.name] = p.value.Kind() == reflect.Slice
		}
	}
	for owner, fields := range sets {
		for _, field := range fields {
			if !lists[owner+"."+field] {
				t.Errorf("%s.%s is no list in any spec", owner, field)
			}
		}
	}
}

// withDefaults is v1beta1.WithDefaults for a value whose type is not known here.
func withDefaults(value any) any { return v1beta1.WithDefaults(&holder{value}).Value }

type holder struct{ Value any }

func (h *holder) DeepCopy() *holder {
	return &holder{reflect.ValueOf(h.Value).MethodByName("DeepCopy").Call(nil)[0].Interface()}
}

// Fields are left out at random, and set to the values on which other fields' defaults depend.
func TestFillingInDefaultsKeepsTheHash(t *testing.T) {
	eachSubject(t, func(t *testing.T, s subject) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 25 {
			value, share := s.new(), random.Float64()
			for _, p := range placesIn(value) {
				if enum := p.schema().Enum; len(enum) > 0 && p.value.Kind() == reflect.String {
					p.value.SetString(enum[random.IntN(len(enum))].(string))
				}
				if p.owner != reflect.TypeFor[v1beta1.ProviderSpec]() && p.name != "Provider" && random.Float64() < share*0.7 {
					p.value.SetZero()
				}
			}
			hash, complete := Hash(value), withDefaults(value)
			v1beta1.SetDefaults(value)
			if Hash(value) != hash || Hash(complete) != hash || Hash(Normal(value)) != hash {
				t.Fatalf("defaults change the hash of %s, in %v", encode(value), Differences("", value, complete))
			}
			if a, b := encode(withDefaults(value)), encode(complete); string(a) != string(b) {
				t.Fatalf("storing defaults first makes %s of %s", a, b)
			}
		}
	})
}

// statedDefault finds a default that is one word in a field's description.
var statedDefault = regexp.MustCompile(`(?:[Tt]he default is|[Ii]t defaults to|^\w+ defaults to) "?([\w.%-]*[\w%])"?\.(?: |$)|(\w+)(?: \(the default\)|, the default,)|is (\w+) by default`)

// The reference is what users go by, so this holds a new provider to its own descriptions.
func TestWritingOutADocumentedDefaultKeepsTheHash(t *testing.T) {
	// The registry sets these, and keeps the stored value when they are left out.
	serverSet := map[string]bool{"State": true, "Replicas": true}
	tried := map[string]bool{}
	eachSubject(t, func(t *testing.T, s subject) {
		for i, p := range placesIn(s.new()) {
			stated := statedDefault.FindStringSubmatch(p.schema().Description)
			if stated == nil || serverSet[p.name] || strings.HasSuffix(s.name, "Overrides") {
				continue
			}
			value := s.new()
			field, text := placesIn(value)[i].value, stated[1]+stated[2]+stated[3]
			if p.name == "OSDiskEncryption" {
				value.(*v1beta1.MachineSpec).Provider.Azure.Security.Type = "ConfidentialVM"
			}
			field.SetZero()
			absent := Hash(value)
			written := false
			for _, literal := range []string{text, strconv.Quote(text), "[" + strconv.Quote(text) + "]"} {
				if written = json.Unmarshal([]byte(literal), field.Addr().Interface()) == nil; written {
					break
				}
			}
			// What cannot be decoded names another field, as in "The default is vcpus".
			if tried[p.owner.Name()+"."+p.name] = true; written && Hash(value) != absent {
				t.Errorf("%s: writing out %s changes the hash; state the default in v1beta1", p.path, text)
			}
		}
	})
	if len(tried) < 60 {
		t.Errorf("only %d documented defaults were found", len(tried))
	}
}
