package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/internal/sandbox/simulator"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (s *Sandbox) startClouds(context.Context) error {
	return errors.Join(
		s.RunComponent(VCSim, VCSim, "--data-dir="+s.Path("clouds", VCSim),
			"--port="+strconv.Itoa(s.ports[VCSim]), "--control-address="+s.Address(controlOf(VCSim)),
			"--call-delay="+s.options.CallDelay.String(), "--clone-delay="+s.options.CloneDelay.String()),
		s.RunComponent(Simulated, Simulated, "--data-dir="+s.Path("clouds", Simulated), "--address="+s.Address(Simulated)),
	)
}

// VCenter looks into the vCenter simulator, and acts on it behind Remuda's back.
func (s *Sandbox) VCenter() simulator.VCenter { return vCenterAt(s.ports) }

func vCenterAt(p ports) simulator.VCenter {
	return simulator.VCenter{Client: simulator.Client(loopback(p[controlOf(VCSim)]))}
}

// ReadVCenter asks the vCenter simulator of the sandbox that runs in dir.
func ReadVCenter(ctx context.Context, dir string) (simulator.Report, error) {
	ports, err := readPorts(dir)
	if err != nil {
		return simulator.Report{}, err
	}
	return vCenterAt(ports).Report(ctx)
}

// Simulated does the same for one account of the simulated cloud, and sets its faults.
func (s *Sandbox) Simulated(account string) *simulated.Control {
	return simulated.NewControl("http://"+s.Address(Simulated), account)
}

func (s *Sandbox) startGuests(context.Context) error {
	output, err := os.OpenFile(s.Processes.LogPath("guests"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, output)
	if s.Guests, err = guest.New(s.Config, s.Path("guests"), slog.New(slog.NewTextHandler(output, nil))); err != nil {
		return err
	}
	s.Guests.Alias = "https://" + s.joinAddress()
	s.background.Go(func() { s.Guests.Run(s.lifetime, s.VCenter(), simulator.Client(s.Address(Simulated))) })
	return nil
}

// CreateAccounts creates the CloudAccounts vcsim and simulated.
func (s *Sandbox) CreateAccounts(ctx context.Context) error {
	for name, provider := range map[string]string{VCSim: "vsphere", Simulated: "simulated"} {
		if err := s.WaitReady(ctx, name); err != nil {
			return err
		}
		account, secret, err := s.Account(ctx, name, provider)
		if err != nil {
			return err
		}
		// What the user has changed stays, but the port may have moved since the last start.
		stored, err := s.Remuda.MachineV1beta1().CloudAccounts().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			err = s.Apply(ctx, secret, account)
		case err == nil && stored.Spec.Endpoint != account.Spec.Endpoint:
			err = s.Apply(ctx, account)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Account describes a CloudAccount, open to all namespaces, for the provider vsphere or simulated, and its Secret.
func (s *Sandbox) Account(ctx context.Context, name, provider string) (*v1beta1.CloudAccount, *corev1.Secret, error) {
	login := simulator.Login{URL: "http://" + s.Address(Simulated), Username: "remuda", Password: "sandbox-only-7f3k9q"}
	if provider == "vsphere" {
		var err error
		if login, err = s.VCenter().Login(ctx); err != nil {
			return nil, nil, err
		}
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: name},
		Data:       map[string][]byte{"username": []byte(login.Username), "password": []byte(login.Password)},
	}
	return &v1beta1.CloudAccount{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1beta1.CloudAccountSpec{
			Provider: provider, Endpoint: login.URL, CABundle: login.CABundle,
			SecretRef: &v1beta1.SecretReference{Name: name}, AllowedNamespaces: &metav1.LabelSelector{},
		},
	}, secret, nil
}

// SimulatedSpec describes a machine in the account simulated.
func SimulatedSpec() v1beta1.MachineSpec {
	return v1beta1.MachineSpec{
		Account:  Simulated,
		Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}},
		OS:       v1beta1.OSSpec{Profile: "ubuntu"},
	}
}

// VSphereSpec describes a machine in the account vcsim.
func VSphereSpec() v1beta1.MachineSpec {
	return v1beta1.MachineSpec{
		Account: VCSim,
		Provider: v1beta1.ProviderSpec{VSphere: &v1beta1.VSphereSpec{
			Datacenter: vcsim.Datacenter, Cluster: vcsim.Cluster, Datastore: vcsim.Datastore, Template: vcsim.Template,
			CPUs: 4, Memory: new(resource.MustParse("16Gi")),
		}},
		OS: v1beta1.OSSpec{Profile: "ubuntu"},
	}
}
