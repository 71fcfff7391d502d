package meaning

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
)

// normalQuantity spells multiples of 1024 in binary units, as in 16Gi, and all else in decimal ones.
func normalQuantity(quantity resource.Quantity) resource.Quantity {
	// Arithmetic on a quantity takes time that grows with its exponent.
	if !(math.Abs(quantity.AsApproximateFloat64()) < math.MaxInt64) {
		return quantity
	}
	if whole := quantity.Value(); whole%1024 == 0 && quantity.CmpInt64(whole) == 0 {
		return *resource.NewQuantity(whole, resource.BinarySI)
	}
	return *resource.NewDecimalQuantity(*quantity.AsDec(), resource.DecimalSI)
}

var decimal = regexp.MustCompile(`^(-?)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,9}))?$`)

// normalNumber spells 1.50, 15e-1 and 01.5 as 1.5. It works on the digits, so it neither rounds nor expands an exponent.
func normalNumber(text string) string {
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return text
	}
	sign, all := parts[1], strings.TrimLeft(parts[2]+parts[3], "0")
	digits := strings.TrimRight(all, "0")
	exponent, _ := strconv.Atoi(parts[4]) // an absent one is 0
	exponent += len(all) - len(digits) - len(parts[3])
	const longest = 20
	switch point := len(digits) + exponent; {
	case digits == "":
		return "0"
	case exponent > longest || point < -longest:
		return sign + digits + "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		return sign + digits + strings.Repeat("0", exponent)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}

// respellJSON also sorts keys and drops white space.
func respellJSON(raw *runtime.RawExtension, normal func(tree any) any) {
	if len(raw.Raw) > 0 {
		raw.Raw = encode(normal(decode(raw.Raw)))
	}
}

func respellNumbers(tree any) any {
	switch tree := tree.(type) {
	case json.Number:
		return json.Number(normalNumber(string(tree)))
	case []any:
		for i, item := range tree {
			tree[i] = respellNumbers(item)
		}
	case map[string]any:
		for name, field := range tree {
			tree[name] = respellNumbers(field)
		}
	}
	return tree
}

// kubeletTexts normalise the fields of a KubeletConfiguration that hold durations or quantities, or maps of them.
var kubeletTexts = func() map[string]func(string) string {
	fields := map[string]func(string) string{
		"kubeReserved": normalAmount, "systemReserved": normalAmount, "containerLogMaxSize": normalAmount,
		"evictionHard": normalAmount, "evictionSoft": normalAmount, "evictionMinimumReclaim": normalAmount,
		"evictionSoftGracePeriod": normalDuration,
	}
	for field := range reflect.TypeFor[kubeletconfig.KubeletConfiguration]().Fields() {
		if field.Type == reflect.TypeFor[metav1.Duration]() || field.Type == reflect.TypeFor[*metav1.Duration]() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields[name] = normalDuration
		}
	}
	return fields
}()

func respellKubeletConfig(tree any) any {
	config, _ := tree.(map[string]any)
	for name, normal := range kubeletTexts {
		switch value := config[name].(type) {
		case string:
			config[name] = normal(value)
		case map[string]any:
			for key, item := range value {
				if text, ok := item.(string); ok {
					value[key] = normal(text)
				}
			}
		}
	}
	return tree
}

func normalDuration(text string) string {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration.String()
	}
	return text
}

// normalAmount takes a quantity or a percentage.
func normalAmount(text string) string {
	if number, relative := strings.CutSuffix(text, "%"); relative {
		return normalNumber(number) + "%"
	}
	if quantity, err := bounds.ParseQuantity(text); err == nil {
		return new(normalQuantity(quantity)).String()
	}
	return text
}
