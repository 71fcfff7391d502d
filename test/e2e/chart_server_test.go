package e2e

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/harness"
)

// auditAndEncryptionValues creates the Secret that docs/install.md describes, and returns the file of its values.
func auditAndEncryptionValues(system *harness.Fixture) string {
	system.Kubectl("create", "secret", "generic", "remuda-config", "--from-literal", `audit.yaml=
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: [auditee]}]`, "--from-literal", `encryption.yaml=
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: ["*.machine.remuda.io"]
    providers: [{secretbox: {keys: [{name: one, secret: `+strings.Repeat("A", 43)+`=}]}}, {identity: {}}]`)
	manual, err := os.ReadFile("../../docs/install.md")
	system.Must(err)
	_, values, _ := strings.Cut(string(manual), "\napiserver:")
	values, _, _ = strings.Cut(values, "```")
	file := system.Sandbox.Path("values.yaml")
	system.Must(os.WriteFile(file, []byte("apiserver:"+values), 0o600))
	return file
}

func expectAuditedAndEncrypted(f *harness.Fixture) {
	const marker = "a-value-that-must-not-be-on-disk"
	f.Apply(tenantSet("pool", 0, "account: simulated, provider: {simulated: {}}, node: {labels: {a: "+marker+"}}"), "--as", "auditee", "--as-group", "system:masters")
	f.Eventually("the audit record", func() error {
		if !strings.Contains(f.Log(sandbox.APIServer), `"verb":"create","user":{"username":"auditee"`) {
			return fmt.Errorf("the log ends with %s", f.Sandbox.Processes.LogTail(sandbox.APIServer, 3))
		}
		return nil
	})
	encrypted := false
	f.Must(filepath.WalkDir(f.Sandbox.Path("volumes", "store", "etcd"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, ".tmp") {
			return err
		}
		content, err := os.ReadFile(path)
		encrypted = encrypted || bytes.Contains(content, []byte("k8s:enc:secretbox:v1:one"))
		if bytes.Contains(content, []byte(marker)) {
			f.T.Errorf("%s contains the object in the clear", path)
		}
		return err
	}))
	if !encrypted {
		f.T.Error("Remuda's etcd has nothing that is encrypted")
	}
}

// expectEncryptedBackupLoads erases the disk of an API server that has stopped, and starts it once more.
func expectEncryptedBackupLoads(system *harness.Fixture) {
	chunk, err := system.Kube.CoreV1().Secrets(system.Namespace).Get(system.Ctx, "remuda-backup-a0", metav1.GetOptions{})
	if system.Must(err); !bytes.HasPrefix(chunk.Data["chunk"], []byte("k8s:enc:secretbox:v1:one")) {
		system.T.Error("the backup in the cluster is not encrypted")
	}
	system.Must(os.RemoveAll(system.Sandbox.Path("volumes", "store")))
	// It listens on the chart's port, and not on the sandbox's, for which Start would wait.
	spec, err := system.Sandbox.Processes.Spec(sandbox.APIServer)
	system.Must(err)
	system.Must(system.Sandbox.Processes.Run(spec))
	system.Eventually("the backup to bring both Machines back", func() error {
		machines, err := system.Remuda.MachineV1beta1().Machines(metav1.NamespaceAll).List(system.Ctx, metav1.ListOptions{})
		if err == nil && len(machines.Items) != 2 {
			return fmt.Errorf("there are %d", len(machines.Items))
		}
		return err
	})
	system.Stop(sandbox.APIServer)
}

func expectMetricsNeedPermission(f *harness.Fixture, port int) {
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	token := strings.TrimSpace(f.Kubectl("create", "token", "default"))
	expect := func(token string, want int) {
		f.Eventually(fmt.Sprint("the status ", want), func() error {
			request, err := http.NewRequestWithContext(f.Ctx, http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d/metrics", port), nil)
			f.Must(err)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := scraper.Do(request)
			if err != nil {
				return err
			}
			if _ = response.Body.Close(); response.StatusCode != want {
				return errors.New(response.Status)
			}
			return nil
		})
	}
	expect("", http.StatusUnauthorized)
	expect(token, http.StatusForbidden)
	f.Kubectl("create", "clusterrolebinding", "scraper", "--clusterrole=system:monitoring", "--serviceaccount="+f.Namespace+":default")
	expect(token, http.StatusOK)
}

// damageRoles returns the check that two roles have been restored, and that the one which opted out has not.
func damageRoles(f *harness.Fixture) (expectRemediations func()) {
	f.Kubectl("delete", "clusterrole/remuda-scaler")
	f.Kubectl("patch", "clusterrole/remuda-tenant", "--type=merge", "-p", `{"rules":[]}`)
	f.Kubectl("patch", "clusterrole/remuda-viewer", "--type=merge", "-p", `{"rules":[],"metadata":{"annotations":{"rbac.authorization.kubernetes.io/autoupdate":"false"}}}`)
	return func() {
		f.Eventually("the restored roles", func() error {
			for name, restored := range map[string]bool{"remuda-scaler": true, "remuda-tenant": true, "remuda-viewer": false} {
				role, err := f.Kube.RbacV1().ClusterRoles().Get(f.Ctx, name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				if (len(role.Rules) > 0) != restored {
					return fmt.Errorf("%s has %v", name, role.Rules)
				}
			}
			return nil
		})
	}
}
