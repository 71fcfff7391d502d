// Package hypervisor prepares the libvirt of this machine for a sandbox with real VMs.
package hypervisor

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Options name what the user's libvirt already has.
type Options struct {
	// Image is the path of a cloud image.
	Image                        string
	Socket, StoragePool, Network string
}

// Hypervisor is a libvirt on which machines can be created.
type Hypervisor struct {
	// Endpoint is that of a CloudAccount.
	Endpoint string
	// Gateway is this machine's address on the VMs' network.
	Gateway netip.Addr
	// Spec describes a VM that boots the image. It has no memory or disk size.
	Spec v1beta1.LibvirtSpec
}

// Prepare puts the image in the storage pool. Its error names everything that is missing, and how to get it.
func Prepare(options Options) (*Hypervisor, error) {
	image, imageErr := openImage(options.Image)
	if imageErr == nil {
		defer func() { _ = image.Close() }()
	}
	client := libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(options.Socket)))
	if err := client.Connect(); err != nil {
		return nil, errors.Join(imageErr, explainConnecting(options.Socket, err))
	}
	defer func() { _ = client.Disconnect() }()

	pool, poolErr := activePool(client, options.StoragePool)
	gateway, networkErr := gatewayOf(client, options.Network)
	domainType, domainErr := bestDomainType(client)
	if err := errors.Join(imageErr, poolErr, networkErr, domainErr); err != nil {
		return nil, err
	}
	volume, err := upload(client, pool, image)
	if err != nil {
		return nil, fmt.Errorf("copying %s into the storage pool %s: %w", options.Image, pool.Name, err)
	}
	h := &Hypervisor{
		Endpoint: "qemu+unix:///system?" + url.Values{"socket": {options.Socket}}.Encode(), Gateway: gateway,
		Spec: v1beta1.LibvirtSpec{
			CPUs: 2, StoragePool: pool.Name, BaseVolume: volume, DomainType: domainType, Networks: []v1beta1.LibvirtNetwork{{Network: options.Network}},
		},
	}
	if domainType == v1beta1.LibvirtQEMU {
		// When QEMU 7.2 emulates several processors, Linux sometimes panics as it patches its own code.
		h.Spec.CPUs = 1
	}
	if runtime.GOARCH == "arm64" {
		h.Spec.Firmware = v1beta1.LibvirtUEFI
	} else if domainType == v1beta1.LibvirtQEMU {
		// Newer features cost an emulator more than they save. This is the oldest model that current systems accept.
		h.Spec.CPUMode, h.Spec.CPUModel = v1beta1.LibvirtCustomCPU, "Westmere"
	}
	return h, nil
}

func explainConnecting(socket string, err error) error {
	if errors.Is(err, os.ErrPermission) || errorCode(err) == libvirt.ErrAuthFailed {
		return fmt.Errorf("you may not use libvirt at %s (%w); run 'sudo usermod -aG libvirt $USER', and log in again", socket, err)
	}
	return fmt.Errorf("libvirt does not answer (%w); install and start it (on Debian and Ubuntu, the packages libvirt-daemon-system, "+
		"qemu-system, qemu-utils and dnsmasq-base), or name its socket with --libvirt-socket", err)
}

func errorCode(err error) libvirt.ErrorNumber {
	fault, _ := errors.AsType[libvirt.Error](err)
	return libvirt.ErrorNumber(fault.Code)
}

func activePool(client *libvirt.Libvirt, name string) (libvirt.StoragePool, error) {
	pool, err := client.StoragePoolLookupByName(name)
	if errorCode(err) == libvirt.ErrNoStoragePool {
		return pool, fmt.Errorf("libvirt has no storage pool %[1]s; name another with --libvirt-pool, or run "+
			"'sudo virsh pool-define-as %[1]s dir --target /var/lib/libvirt/images && sudo virsh pool-start --build %[1]s'", name)
	} else if err != nil {
		return pool, err
	}
	active, err := client.StoragePoolIsActive(pool)
	if err == nil && active == 0 {
		err = fmt.Errorf("the storage pool %[1]s is not active; run 'sudo virsh pool-start %[1]s'", name)
	}
	return pool, err
}

func gatewayOf(client *libvirt.Libvirt, name string) (netip.Addr, error) {
	network, err := client.NetworkLookupByName(name)
	if errorCode(err) == libvirt.ErrNoNetwork {
		return netip.Addr{}, fmt.Errorf("libvirt has no network %s; name one of 'sudo virsh net-list' with --libvirt-network", name)
	} else if err != nil {
		return netip.Addr{}, err
	}
	if active, err := client.NetworkIsActive(network); err != nil {
		return netip.Addr{}, err
	} else if active == 0 {
		return netip.Addr{}, fmt.Errorf("the network %[1]s is not active; run 'sudo virsh net-start %[1]s'", name)
	}
	text, err := client.NetworkGetXMLDesc(network, 0)
	if err != nil {
		return netip.Addr{}, err
	}
	var description libvirtxml.Network
	if err := description.Unmarshal(text); err != nil {
		return netip.Addr{}, err
	}
	for _, ip := range description.IPs {
		if address, err := netip.ParseAddr(ip.Address); err == nil && address.Is4() && ip.DHCP != nil {
			return address, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("the network %s gives out no IPv4 addresses; name one with DHCP with --libvirt-network", name)
}

func bestDomainType(client *libvirt.Libvirt) (v1beta1.LibvirtDomainType, error) {
	text, err := client.ConnectGetCapabilities()
	if err != nil {
		return "", err
	}
	var capabilities libvirtxml.Caps
	if err := capabilities.Unmarshal(text); err != nil {
		return "", err
	}
	processors, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	return chooseDomainType(&capabilities, processors)
}

var hardwareVirtualization = regexp.MustCompile(`(?m)^flags\b.* (vmx|svm)\b`)

// chooseDomainType does not trust /dev/kvm alone. Without the processor's help, x86 has a KVM that runs only
// guests with a special kernel.
func chooseDomainType(capabilities *libvirtxml.Caps, processors []byte) (v1beta1.LibvirtDomainType, error) {
	for _, guest := range capabilities.Guests {
		if capabilities.Host.CPU == nil || guest.Arch.Name != capabilities.Host.CPU.Arch {
			continue
		}
		kvm := slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == string(v1beta1.LibvirtKVM) })
		if kvm && (guest.Arch.Name != "x86_64" || hardwareVirtualization.Match(processors)) {
			return v1beta1.LibvirtKVM, nil
		}
		return v1beta1.LibvirtQEMU, nil
	}
	return "", errors.New("libvirt finds no QEMU for this processor; install it (on Debian and Ubuntu, the package qemu-system)")
}
