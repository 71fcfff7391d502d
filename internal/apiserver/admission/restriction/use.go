package restriction

import (
	"context"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
	"github.com/remuda-io/remuda/pkg/registry"
)

// newInstance returns the object's template if it is new or describes other instances than before.
// Anything else needs no grant, so withdrawing one never blocks a deletion.
func (r *review) newInstance() *registry.Template {
	template := r.Registry.Template(r.object)
	if template == nil || (r.old != nil && template.SameInstance(r.Registry.Template(r.old))) {
		return nil
	}
	return template
}

// checkUse asks for the class and the account. The controller-manager creates a pool's Machines with
// its own rights, so the pool's author is judged here exactly as the author of a Machine is.
func (r *review) checkUse(ctx context.Context) error {
	template := r.newInstance()
	if template == nil {
		return nil
	}
	account := template.Spec.Account
	if name := template.Spec.ClassName; name != "" {
		if err := r.require(ctx, r.use("machineclasses", name), template.Path.Child("className").String()); err != nil {
			return err
		}
		class, err := r.admittingClass(ctx, name)
		if err != nil {
			return err
		}
		if class != nil && account == "" && exceedsClass(template) {
			account = class.Spec.Account
		}
	}
	for _, name := range template.Accounts(account) {
		if err := r.checkAccountUse(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// admittingClass returns a class, or nil if there is none, and rejects one that does not admit the namespace.
func (r *review) admittingClass(ctx context.Context, name string) (*v1beta1.MachineClass, error) {
	class, err := registry.Find[*v1beta1.MachineClass](ctx, r.Registry, "", name)
	if class == nil {
		return nil, err
	}
	return class, r.checkAllowed(ctx, "MachineClass", name, class.Spec.AllowedNamespaces)
}

func (r *review) checkAccountUse(ctx context.Context, account string) error {
	if err := r.require(ctx, r.use("cloudaccounts", account), "giving an account, provider settings, OS settings, SSH keys or user data"); err != nil {
		return err
	}
	return r.checkAccountAdmits(ctx, account)
}

func (r *review) checkAccountAdmits(ctx context.Context, account string) error {
	// An account that is missing is checked by the machine controller, before it creates an instance.
	found, err := registry.Find[*v1beta1.CloudAccount](ctx, r.Registry, "", account)
	if found == nil {
		return err
	}
	return r.checkAllowed(ctx, "CloudAccount", account, found.Spec.AllowedNamespaces)
}

// checkOffer asks the author of a class, a Host or an IPPool for its accounts. A class passes them
// on to others, and a Host says where the account's credential and a machine's token are sent.
func (r *review) checkOffer(ctx context.Context) error {
	var accounts []string
	switch object := r.object.(type) {
	case *v1beta1.MachineClass:
		accounts = object.Spec.Variants().Accounts(object.Spec.Account)
	case *v1beta1.Host:
		accounts = []string{object.Spec.Account}
	case *v1beta1.IPPool:
		accounts = object.Spec.ServedAccounts()
	}
	if len(accounts) == 0 || (r.old != nil && !r.specChanged()) {
		return nil
	}
	for _, account := range accounts {
		if account == "" {
			continue // validation reports it
		}
		if err := r.require(ctx, r.use("cloudaccounts", account), "naming an account"); err != nil {
			return err
		}
	}
	return nil
}

func (r *review) specChanged() bool {
	return registry.SpecChanged(r.object, r.old)
}

func (r *review) use(resource, name string) permission {
	return permission{verb: "use", group: v1beta1.GroupName, resource: resource, name: name, namespace: r.GetNamespace()}
}

func exceedsClass(template *registry.Template) bool {
	return len(validation.ValidateClassOnly(template.Spec, template.Path)) > 0 ||
		slices.ContainsFunc(template.Overrides(), func(overrides v1beta1.ProviderOverrides) bool { return len(overrides.Members()) > 0 })
}

// checkAllowed applies to every caller: a namespace's owner can grant itself any verb there, and a
// GitOps tool writes for everyone.
func (r *review) checkAllowed(ctx context.Context, kind, name string, allowed *metav1.LabelSelector) error {
	namespace, err := r.namespace(ctx)
	if err == nil && !resolve.Admits(allowed, namespace) {
		namespace, err = r.liveNamespace(ctx) // it may have been labelled a moment ago
	}
	if err != nil || resolve.Admits(allowed, namespace) {
		return err
	}
	return reject("the %s %q does not admit the namespace %q: an administrator can change its spec.allowedNamespaces", kind, name, namespace.Name)
}

// checkSecrets makes sure that nobody has Remuda read a Secret for them that they could not read.
func (r *review) checkSecrets(ctx context.Context) error {
	template := r.Registry.Template(r.object)
	namespace := r.GetNamespace()
	if namespace == "" || (template != nil && template.Spec.ClassName != "") {
		namespace = v1beta1.SystemNamespace
	}
	var known []string
	if r.old != nil && !r.redirectsSecrets() {
		known = secretNames(specOf(r.old))
	}
	for _, name := range secretNames(specOf(r.object)) {
		if name == "" || slices.Contains(known, name) {
			continue
		}
		if err := r.require(ctx, permission{verb: "get", resource: "secrets", name: name, namespace: namespace}, "naming a Secret"); err != nil {
			return err
		}
		known = append(known, name)
	}
	return nil
}

// checkProfileSecrets asks the same of whoever names a profile that has Secrets, since that author can have root on
// the machine that gets them. A class's profile is the choice of the class's author.
func (r *review) checkProfileSecrets(ctx context.Context) error {
	template := r.newInstance()
	if template == nil || template.Spec.ClassName != "" || template.Spec.OS.Profile == "" {
		return nil
	}
	profile, err := registry.Find[*v1beta1.OperatingSystemProfile](ctx, r.Registry, "", template.Spec.OS.Profile)
	if err != nil {
		return err
	} else if profile == nil {
		return r.checkMissingProfile(ctx, template.Spec.OS.Profile)
	}
	for _, name := range secretNames(reflect.ValueOf([]*v1beta1.OperatingSystemProfileSpec{&profile.Spec, profile.Status.LastGood})) {
		secret := permission{verb: "get", resource: "secrets", name: name, namespace: v1beta1.SystemNamespace}
		if err := r.require(ctx, secret, "naming the profile "+profile.Name+", which puts a Secret on the machine,"); err != nil {
			return err
		}
	}
	return nil
}

// checkMissingProfile keeps a tenant from waiting for a profile, which may come with any Secret. Whoever may create
// profiles gains nothing by waiting, and may apply a pool and its profile in either order.
func (r *review) checkMissingProfile(ctx context.Context, name string) error {
	if v1beta1.BuiltInProfile(name) != nil {
		return nil
	}
	if author, err := r.hasPermission(ctx, permission{verb: "create", group: v1beta1.GroupName, resource: "operatingsystemprofiles"}); author || err != nil {
		return err
	}
	anySecret := permission{verb: "get", resource: "secrets", namespace: v1beta1.SystemNamespace}
	return r.require(ctx, anySecret, "the OperatingSystemProfile "+name+" does not exist; naming it before an administrator has created it")
}

// redirectsSecrets says whether an update sends the Secrets that are named already to somewhere new.
func (r *review) redirectsSecrets() bool {
	destination := func(object registry.Object) v1beta1.CloudAccountSpec {
		spec := object.(*v1beta1.CloudAccount).Spec
		return v1beta1.CloudAccountSpec{Provider: spec.Provider, Endpoint: spec.Endpoint, ServiceEndpoints: spec.ServiceEndpoints, CABundle: spec.CABundle, ProxyURL: spec.ProxyURL}
	}
	if _, isAccount := r.object.(*v1beta1.CloudAccount); isAccount {
		return !meaning.Equal(destination(r.object), destination(r.old))
	}
	if r.Registry.Template(r.object) != nil {
		return r.newInstance() != nil
	}
	return r.specChanged()
}

func specOf(object registry.Object) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName("Spec")
}

// secretNames finds references by their type, so that a new field cannot be forgotten here.
func secretNames(value reflect.Value) []string {
	var names []string
	switch value.Kind() {
	case reflect.Pointer:
		return secretNames(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			names = append(names, secretNames(value.Index(i))...)
		}
	case reflect.Struct:
		if t := value.Type(); t == reflect.TypeFor[v1beta1.SecretReference]() || t == reflect.TypeFor[v1beta1.SecretKeyReference]() {
			return []string{value.FieldByName("Name").String()}
		}
		for i := range value.NumField() {
			names = append(names, secretNames(value.Field(i))...)
		}
	}
	return names
}

// checkAdoption protects the fields that tie a Machine to an instance and a Node.
func (r *review) checkAdoption(ctx context.Context) error {
	if !r.adopts() {
		return nil
	}
	return r.require(ctx, adopt, "setting spec.key, spec.instanceName or spec.providerID")
}

func (r *review) adopts() bool {
	m, ok := r.object.(*v1beta1.Machine)
	if !ok {
		return false
	}
	var was v1beta1.MachineSpec
	if r.old != nil {
		was = r.old.(*v1beta1.Machine).Spec
	}
	return m.Spec.Key != was.Key || m.Spec.InstanceName != was.InstanceName || m.Spec.ProviderID != was.ProviderID
}
