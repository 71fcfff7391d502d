package convert

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	placeholder = regexp.MustCompile(`<<.*?>>|\$\{\w+(:[=-][^}]*)?\}|\{\{.*?\}\}|<[\w-]+>|^FILLIN$`)
	// wholeNumber has no leading zero, which some readers of YAML take for octal.
	wholeNumber = regexp.MustCompile(`^(0|[-+]?[1-9]\d*)(\.0+)?$`)
)

// raw returns a scalar's text, whatever it contains.
func (f field) raw() string {
	if f.indirect && f.shape == mapping {
		return f.resolve()
	}
	f.used = true
	if len(f.children) > 0 {
		f.fail("must be a single value")
	}
	return f.text
}

func (f field) str() string {
	text := f.raw()
	if found := placeholder.FindString(text); found != "" {
		f.fail("contains the placeholder %s; fill it in", found)
	} else if strings.TrimSpace(text) != text {
		f.note("starts or ends with white space, which is kept")
	}
	return text
}

func (f field) required() string {
	if f.empty() {
		f.fail("is missing; if the old system filled it in, convert the object as the cluster has it, from get -o yaml")
	}
	return f.str()
}

// strs returns a list's values, without the empty ones.
func (f field) strs() []string {
	return slices.DeleteFunc(each(f, field.str), func(text string) bool { return text == "" })
}

// strMap returns a mapping's values, read by value.
func (f field) strMap(value func(field) string) map[string]string {
	var all map[string]string
	for _, entry := range f.entries() {
		if found := placeholder.FindString(entry.key); found != "" {
			entry.fail("contains the placeholder %s; fill it in", found)
		}
		set(&all, entry.key, value(entry))
	}
	return all
}

// pairs returns a list of keys and values as a map.
func (f field) pairs(keyField string) map[string]string {
	var all map[string]string
	for _, item := range f.list() {
		key := item.at(keyField).required()
		if _, taken := all[key]; taken {
			item.drop("an earlier entry has the same key")
			continue
		}
		set(&all, key, item.at("value").raw())
	}
	return all
}

func set(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}

// parsed returns nil for an absent value, and for one that parse rejects.
func parsed[T any](f field, want string, parse func(string) (T, bool)) *T {
	text := f.str()
	if text == "" || placeholder.MatchString(text) {
		return nil
	}
	value, ok := parse(text)
	if !ok {
		f.fail("is %q, but must be %s", text, want)
		return nil
	}
	return &value
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func parseInt(text string) (int32, bool) {
	whole, _, _ := strings.Cut(text, ".")
	number, err := strconv.ParseInt(whole, 10, 32)
	// 8.000 may be eight thousand.
	return int32(number), err == nil && wholeNumber.MatchString(text) && !strings.HasSuffix(text, ".000")
}

func (f field) intPtr() *int32 { return parsed(f, "a whole number, in plain digits", parseInt) }
func (f field) int() int32     { return orZero(f.intPtr()) }
func (f field) bool() bool     { return orZero(f.boolPtr()) }

// boolPtr takes the spellings that kubectl does.
func (f field) boolPtr() *bool {
	return parsed(f, "true or false", func(text string) (bool, bool) {
		text = strings.ToLower(text)
		yes := slices.Contains([]string{"true", "yes", "y", "on"}, text)
		return yes, yes || slices.Contains([]string{"false", "no", "n", "off"}, text)
	})
}

// enabled reads OpenShift's switches.
func (f field) enabled() *bool {
	return oneOf(f, map[string]*bool{"Enabled": new(true), "Disabled": new(false)})
}

// gi reads a number of GiB, and mi one of MiB. To both old systems, zero means absent.
func (f field) gi() *resource.Quantity { return f.size(30) }
func (f field) mi() *resource.Quantity { return f.size(20) }

func (f field) size(shift int) *resource.Quantity {
	if number := f.int(); number != 0 {
		return resource.NewQuantity(int64(number)<<shift, resource.BinarySI)
	}
	return nil
}

// plainQuantity has no exponent, with which a few characters would take minutes to compare.
var plainQuantity = regexp.MustCompile(`^\d{1,18}(\.\d{1,9})?([mkMGT]|[KMGT]i)?$`)

func (f field) quantity() *resource.Quantity {
	return parsed(f, "a quantity, such as 2 or 16Gi", func(text string) (resource.Quantity, bool) {
		if !plainQuantity.MatchString(text) {
			return resource.Quantity{}, false
		}
		quantity, err := resource.ParseQuantity(text)
		return quantity, err == nil
	})
}

// wholeMi reads a quantity for a cloud that takes MiB, and rounds it down as the old systems do.
func (f field) wholeMi() *resource.Quantity {
	quantity := f.quantity()
	if quantity == nil || quantity.Value()%(1<<20) == 0 {
		return quantity
	}
	rounded := resource.NewQuantity(quantity.Value()>>20<<20, resource.BinarySI)
	f.note("rounded down to %s", rounded)
	return rounded
}

func (f field) duration() *v1beta1.Duration {
	return parsed(f, "a duration, such as 10m", func(text string) (v1beta1.Duration, bool) {
		duration, err := time.ParseDuration(text)
		return v1beta1.Duration{Duration: duration}, err == nil
	})
}

func (f field) countOrPercent() *intstr.IntOrString {
	return parsed(f, "a whole number or a percentage", func(text string) (intstr.IntOrString, bool) {
		if strings.HasSuffix(text, "%") {
			return intstr.FromString(text), true
		}
		number, ok := parseInt(text)
		return intstr.FromInt32(number), ok
	})
}

// oneOf translates an enum, whatever its case. An absent one has the zero value.
func oneOf[T any](f field, values map[string]T) T {
	names := slices.Sorted(maps.Keys(values))
	return orZero(parsed(f, "one of "+strings.Join(names, ", "), func(text string) (value T, ok bool) {
		for _, name := range names {
			if strings.EqualFold(name, text) {
				return values[name], true
			}
		}
		return value, false
	}))
}

// enum reads one of the values that Remuda spells as the old system does.
func enum[T ~string](f field, values ...T) T {
	byName := map[string]T{}
	for _, value := range values {
		byName[string(value)] = value
	}
	return oneOf(f, byName)
}

// selector rejects a part that it cannot read, without which it would select more.
func (f field) selector() *metav1.LabelSelector {
	selector := &metav1.LabelSelector{
		MatchLabels: f.at("matchLabels").strMap(field.str),
		MatchExpressions: each(f.at("matchExpressions"), func(f field) metav1.LabelSelectorRequirement {
			return metav1.LabelSelectorRequirement{
				Key: f.at("key").required(), Operator: metav1.LabelSelectorOperator(f.at("operator").required()), Values: each(f.at("values"), field.str),
			}
		}),
	}
	for _, entry := range f.entries() {
		if !entry.seen && !entry.empty() {
			entry.fail("is no part of a selector, which has matchLabels and matchExpressions")
		}
	}
	return selector
}

// nonEmpty returns the texts that are not empty.
func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

const noWindows = "Remuda lacks this system on every provider: it creates Linux machines only"

// linux rejects any other system.
func (f field) linux() {
	if system := f.str(); system != "" && !strings.EqualFold(system, "Linux") {
		f.fail(noWindows)
	}
}

// seconds reads a number of seconds.
func (f field) seconds() *v1beta1.Duration {
	if number := f.intPtr(); number != nil {
		return &v1beta1.Duration{Duration: time.Duration(*number) * time.Second}
	}
	return nil
}
