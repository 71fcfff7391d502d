package restriction

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestUse(t *testing.T) {
	const needsClass = `the verb "use" on machineclasses "small"`
	inB := func(spec string) fc.Object { return fc.Make[v1beta1.Machine]("b/m", "spec: {%s}", spec) }
	closed := fc.Make[v1beta1.CloudAccount]("lab", "")
	judgeAll(t, map[string]write{
		"a granted class":                     {by: classTenant, new: machine("", classed+"kubernetesVersion: 1.34.0, zone: a")},
		"a class whose account admits nobody": {by: classTenant, new: machine("", classed), given: given(closed)},
		"a class without a grant":             {new: machine("", classed), rejection: needsClass},
		"a class without a grant, in a set":   {new: set("", classed), rejection: needsClass},
		"a class without a grant, in a deployment": {
			new: fc.Make[v1beta1.MachineDeployment]("a/d", "spec: {template: {spec: {className: small}}}"), rejection: needsClass,
		},
		"a class granted elsewhere":       {by: grants{"use machineclasses/small in b"}, new: machine("", classed), rejection: needsClass},
		"a class that does not exist yet": {by: classTenant, new: machine("", "className: large"), rejection: `machineclasses "large"`},
		"a class's zones by name":         {by: classTenant, new: set("zones: [{name: a}], fallbacks: [{name: b}]", classed)},
		"an override in a zone":           {by: classTenant, new: set("zones: [{name: a, provider: {simulated: {size: gpu}}}]", classed), rejection: needsAccount},
		"an override in a fallback":       {by: classTenant, new: set("fallbacks: [{name: a, provider: {simulated: {size: gpu}}}]", classed), rejection: needsAccount},
		"an SSH key beside a class":       {by: classTenant, new: machine("", classed+"os: {sshPublicKeys: [key]}"), rejection: needsAccount},
		"an account with only a class":    {by: classTenant, new: machine("", inline), rejection: needsAccount},
		"a granted account":               {by: accountTenant, new: machine("", inline)},

		"a class that does not admit the namespace":    {by: administrator, new: inB(classed), rejection: `MachineClass "small" does not admit the namespace "b"`},
		"an account that does not admit the namespace": {by: administrator, new: inB(inline), rejection: `CloudAccount "lab" does not admit the namespace "b"`},
		"an account without allowedNamespaces":         {by: namespaceOwner, new: machine("", inline), given: given(closed), rejection: "does not admit"},
		"the same in remuda-system":                    {by: administrator, new: fc.Make[v1beta1.Machine]("remuda-system/m", "spec: {%s}", inline), given: given(closed)},

		"scaling after access is withdrawn":  {old: set("replicas: 1", inline), new: set("replicas: 0", inline), given: given(closed)},
		"deleting after access is withdrawn": {old: machine("", inline), given: given(closed)},
		"another version after that":         {old: set("", inline), new: set("", inline+"kubernetesVersion: 1.34.0"), rejection: needsAccount},
		"another zone after that":            {old: set("", inline), new: set("zones: [{name: a}]", inline), rejection: needsAccount},
	})
}

func TestOfferingAnAccountNeedsItAtClusterScope(t *testing.T) {
	const spec = "spec: {account: lab}"
	for _, object := range given(fc.Make[v1beta1.MachineClass]("new", spec), fc.Make[v1beta1.Host]("new", spec), fc.Make[v1beta1.IPPool]("new", spec)) {
		kind := object.GetObjectKind().GroupVersionKind().Kind
		judgeAll(t, map[string]write{
			kind + " by a tenant":        {by: accountTenant, new: object, rejection: needsAccount},
			kind + " with the account":   {by: grants{"use cloudaccounts/lab"}, new: object},
			kind + " with the same spec": {old: object, new: object},
		})
	}
}

func TestNamingASecretNeedsTheRightToReadIt(t *testing.T) {
	const userData = inline + "os: {userDataSecretRef: {name: data}}, "
	lab := func(spec string) fc.Object {
		return fc.Make[v1beta1.CloudAccount]("lab", "spec: {secretRef: {name: login}, %s}", spec)
	}
	const needsLogin = `"get" on secrets "login", in the namespace "remuda-system"`
	judgeAll(t, map[string]write{
		"user data":                      {by: accountTenant, new: machine("", userData), rejection: `"get" on secrets "data", in the namespace "a"`},
		"user data that it may read":     {by: append(grants{"get secrets/data in a"}, accountTenant...), new: machine("", userData)},
		"scaling a pool that names it":   {old: set("replicas: 1", userData), new: set("replicas: 2", userData)},
		"sending it to other instances":  {by: accountTenant, old: set("", userData), new: set("zones: [{name: a}]", userData), rejection: `secrets "data"`},
		"an account's credential":        {new: lab(""), rejection: needsLogin},
		"pausing an account":             {old: lab(""), new: lab("paused: true")},
		"another endpoint":               {old: lab(""), new: lab("endpoint: https://other.example.com"), rejection: needsLogin},
		"another proxy":                  {old: lab(""), new: lab("proxyURL: https://other.example.com"), rejection: needsLogin},
		"another CA":                     {old: lab(""), new: lab("caBundle: other"), rejection: needsLogin},
		"another endpoint for a service": {old: lab(""), new: lab("serviceEndpoints: [{name: iam, url: https://other.example.com}]"), rejection: needsLogin},
		"a profile's file": {
			new: fc.Make[v1beta1.OperatingSystemProfile]("p", "spec: {files: [{path: /a, contentFrom: {name: login, key: k}}]}"), rejection: needsLogin,
		},
	})
}

func TestNamingAProfileNeedsTheRightToReadItsSecrets(t *testing.T) {
	const (
		named      = inline + "os: {profile: corp}, "
		file       = "{files: [{path: /a, contentFrom: {name: login, key: k}}]}"
		needsLogin = `"get" on secrets "login", in the namespace "remuda-system"`
	)
	profile := func(fields string) []fc.Object {
		return given(fc.Make[v1beta1.OperatingSystemProfile]("corp", "%s", fields))
	}
	judgeAll(t, map[string]write{
		"a file":                       {by: namespaceOwner, new: set("", named), given: profile("spec: " + file), rejection: needsLogin},
		"an activation key":            {by: accountTenant, new: machine("", named), given: profile("spec: {subscription: {secretRef: {name: login}}}"), rejection: needsLogin},
		"in the last good version":     {by: accountTenant, new: machine("", named), given: profile("status: {lastGood: " + file + "}"), rejection: needsLogin},
		"one that it may read":         {by: append(grants{"get secrets/login in remuda-system"}, accountTenant...), new: set("", named), given: profile("spec: " + file)},
		"a profile without Secrets":    {by: accountTenant, new: machine("", named), given: profile("spec: {packages: [jq]}")},
		"scaling a pool that names it": {old: set("replicas: 1", named), new: set("replicas: 2", named), given: profile("spec: " + file)},
	})
}

func TestATenantCannotWaitForAProfile(t *testing.T) {
	const named, missing = inline + "os: {profile: corp}, ", "corp does not exist"
	judgeAll(t, map[string]write{
		"in a new pool":             {by: namespaceOwner, new: set("", named), rejection: missing},
		"in an edit":                {by: accountTenant, old: set("", inline), new: set("", named), rejection: missing},
		"an author of profiles":     {by: append(grants{"create operatingsystemprofiles"}, accountTenant...), new: set("", named)},
		"a reader of all Secrets":   {by: append(grants{"get secrets in remuda-system"}, accountTenant...), new: machine("", named)},
		"one that is built in":      {by: accountTenant, new: set("", inline+"os: {profile: debian}")},
		"scaling a pool that waits": {old: set("replicas: 1", named), new: set("replicas: 2", named)},
	})
}

func TestAdoptionNeedsAdoptAtClusterScope(t *testing.T) {
	for _, field := range []string{"key", "instanceName", "providerID"} {
		adopting := func() fc.Object { return machine("", inline+field+": x") }
		judgeAll(t, map[string]write{
			field + " with a wildcard Role": {by: namespaceOwner, new: adopting(), rejection: needsAdopt},
			field + " with privileged":      {by: privilegedUser, old: machine("", inline), new: adopting(), rejection: needsAdopt},
			field + " with adopt":           {by: adopter, new: adopting()},
			field + " left as it is":        {old: adopting(), new: adopting()},
		})
	}
}

func TestStatusIsWrittenAtClusterScope(t *testing.T) {
	m := machine("", inline)
	judgeAll(t, map[string]write{
		"with a wildcard Role": {by: namespaceOwner, old: m, new: m, subresource: "status", rejection: `"update" on machines/status`},
		"with a ClusterRole":   {by: grants{"update machines/status"}, old: m, new: m, subresource: "status"},
	})
}

func TestNoVerdictLetsNothingIn(t *testing.T) {
	if err := (write{by: grants{"an authoriser that is down"}, new: machine("", classed)}).judge(t); !apierrors.IsInternalError(err) {
		t.Errorf("got %v", err)
	}
}
