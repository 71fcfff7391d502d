package convert

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// account is a CloudAccount that some machines need.
type account struct {
	v1beta1.CloudAccountSpec
	name string
	// namespace is the one that it admits, unless that is Remuda's own. Pool is the first that needs it.
	namespace, pool string
	// keys say where each key of its Secret is to come from, and gaps what the input did not tell.
	// Their wording is hashed into the account's name, so changing it renames the account of a pool that is converted again.
	keys, gaps []string
	// literals are the credentials that a manifest spells out. They only tell accounts apart.
	literals []string
	copies   []Copy
}

// Copy is where a value of a Secret that Remuda needs is found.
type Copy struct {
	To, From types.NamespacedName
	// Key is the key in To, and FromKey that in From. Without them, all keys are copied.
	Key, FromKey string
	// Value takes the place of From.
	Value string
	// Outsider is an object that needs the copy, and whose author may have no right to From.
	Outsider string
}

// copiesFor returns the copies that fill the Secret of an account, which some objects use.
func (a *account) copiesFor(users []*object) []Copy {
	copies := slices.Clone(a.copies)
	for i, c := range copies {
		copies[i].To = types.NamespacedName{Namespace: v1beta1.SystemNamespace, Name: a.name}
		if j := slices.IndexFunc(users, func(o *object) bool { return !o.mayName(c.From) }); c.From.Name != "" && j >= 0 {
			copies[i].Outsider = users[j].title()
		}
	}
	return copies
}

// mayName reports whether an object's author can be taken to have a right to a Secret. Only administrators write
// to OpenShift's and Kubermatic's own namespaces. Cluster API has no such namespace.
func (o *object) mayName(secret types.NamespacedName) bool {
	return secret.Namespace == o.oldNamespace() || (!o.ofClusterAPI() && o.oldNamespace() == o.home())
}

// keyFrom records a key that another Secret has.
func (a *account) keyFrom(name string, secret types.NamespacedName, key string) {
	a.key(name, "the key "+key+" of the Secret "+secret.String())
	a.copies = append(a.copies, Copy{Key: name, From: secret, FromKey: key})
}

// keyIs records a key whose value is no secret.
func (a *account) keyIs(name, value string) {
	a.key(name, value)
	a.copies = append(a.copies, Copy{Key: name, Value: value})
}

// identity is all that can be printed of what tells two accounts apart.
func (a *account) identity() string {
	return fmt.Sprintf("%q", []any{a.Provider, a.Endpoint, a.Region, a.Project, a.ProxyURL, a.keys, a.gaps}) + a.namespace
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// dnsLabel makes a name of any text.
func dnsLabel(text string) string {
	return strings.Trim(fmt.Sprintf("%.50s", notInNames.ReplaceAllString(strings.ToLower(text), "-")), "-")
}

// share gives the object an account, which is that of earlier objects if they need the same. Its name
// follows from its settings and namespace, so that files converted apart do not overwrite each other's. A
// credential that is spelt out must not show in the name, so the pool's name stands in for it.
func (o *object) share(a *account) string {
	if o.Account != "" {
		o.root.note("the cloud's address, region, project and credential are not carried over: the CloudAccount %s supplies them", o.Account)
	}
	for _, other := range o.accounts {
		if other.identity() == a.identity() && slices.Equal(other.literals, a.literals) {
			o.account = other
			return other.name
		}
	}
	if o.Account != "" && len(o.accounts) > 0 {
		o.root.fail("needs another cloud, region or credential than earlier objects, so --account cannot serve them all; convert it apart")
		return o.Account
	}
	text := a.identity()
	if len(a.literals) > 0 {
		text += "/" + a.pool
	}
	sum := sha256.Sum256([]byte(text))
	stem := fmt.Sprintf("%s-%x", dnsLabel(a.Provider+"-"+a.Region), sum[:3])
	// Tenants write these objects, and must not be able to craft the name of another's account.
	if o.ofClusterAPI() {
		stem = fmt.Sprintf("%s-%x", dnsLabel(fmt.Sprintf("%.40s", a.Provider+"-"+a.Region)), sum[:8])
	}
	a.name = stem
	for n := 2; slices.ContainsFunc(o.accounts, func(other *account) bool { return other.name == a.name }); n++ {
		a.name = fmt.Sprintf("%s-%d", stem, n)
	}
	a.name = cmp.Or(o.Account, a.name)
	if o.account = a; !o.failed() {
		o.accounts = append(o.accounts, a)
	}
	return a.name
}

func (a *account) object() *v1beta1.CloudAccount {
	created := &v1beta1.CloudAccount{ObjectMeta: metav1.ObjectMeta{Name: a.name}, Spec: a.CloudAccountSpec}
	created.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind("CloudAccount"))
	if len(a.keys) > 0 {
		created.Spec.SecretRef = &v1beta1.SecretReference{Name: a.name}
	}
	if a.namespace != "" {
		created.Spec.AllowedNamespaces = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{a.namespace}},
		}}
	}
	return created
}

func (a *account) steps() []string {
	var steps []string
	add := func(heading string, lines []string) {
		if len(lines) > 0 {
			steps = append(steps, heading+"\n"+strings.Join(lines, "\n"))
		}
	}
	add("In the output, complete the CloudAccount "+a.name+":", a.gaps)
	add(fmt.Sprintf("Create the Secret %s/%s, with these keys:", v1beta1.SystemNamespace, a.name), a.keys)
	return steps
}

func (a *account) key(name, source string) { a.keys = append(a.keys, name+": "+source) }
func (a *account) gap(name, source string) { a.gaps = append(a.gaps, "spec."+name+": "+source) }

// webAddress adds the scheme that the old systems imply.
func webAddress(address string) string {
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}
