package baremetal

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/redfish"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const requestTimeout = 30 * time.Second

// system reads a Host's system. Every request carries the password, since controllers have few
// sessions, and one that a crash leaves open can lock everyone out.
func (c *connection) system(ctx context.Context, host *v1beta1.Host) (*redfish.ComputerSystem, error) {
	if host.Spec.Redfish == nil {
		return nil, errors.New("it has no spec.redfish")
	}
	address, err := url.Parse(host.Spec.Redfish.URL)
	if err != nil {
		return nil, err
	}
	credential := func(key string) string {
		return cmp.Or(c.account.Credential(host.Name+"."+key), c.account.Credential(key))
	}
	client, err := gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint: address.Scheme + "://" + address.Host, HTTPClient: c.client(host.Spec.Redfish.CABundle),
		BasicAuth: true, Username: credential("username"), Password: credential("password"),
	})
	if err != nil {
		return nil, err
	}
	if strings.Contains(address.Path, "/Systems/") {
		return redfish.GetComputerSystem(client, address.Path)
	}
	systems, err := client.Service.Systems()
	if err != nil {
		return nil, err
	}
	if len(systems) != 1 {
		return nil, fmt.Errorf("its controller manages %d systems; add the path of one to spec.redfish.url", len(systems))
	}
	return systems[0], nil
}

func (c *connection) client(caBundle string) *http.Client {
	client := *c.account.HTTP
	if caBundle != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(caBundle))
		client.Transport = c.account.Meter(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true})
	}
	client.Transport, client.Timeout = typedErrors{client.Transport}, requestTimeout
	return &client
}

// server is a system with the two virtual drives that Remuda uses.
type server struct {
	*redfish.ComputerSystem
	imageDrive, seedDrive *redfish.VirtualMedia
}

func (c *connection) server(ctx context.Context, host *v1beta1.Host) (server, error) {
	system, err := c.system(ctx, host)
	if err != nil {
		return server{}, err
	}
	drives, err := drivesOf(system)
	if err != nil {
		return server{}, err
	}
	image, seed, err := chooseDrives(drives)
	return server{system, image, seed}, err
}

// drivesOf looks on the system, and then on its manager, which is where older controllers have them.
func drivesOf(system *redfish.ComputerSystem) ([]*redfish.VirtualMedia, error) {
	if drives, err := system.VirtualMedia(); err != nil || len(drives) > 0 {
		return drives, err
	}
	managers, err := system.ManagedBy()
	if err != nil {
		return nil, err
	}
	var all []*redfish.VirtualMedia
	for _, manager := range managers {
		drives, err := manager.VirtualMedia()
		if err != nil {
			return nil, err
		}
		all = append(all, drives...)
	}
	return all, nil
}

// checkBootsVirtualMedia refuses an iDRAC before firmware 6.00, as OpenStack's Ironic does. It takes the standard boot
// override for the physical drive, so the server would start its previous system, with the new user data attached.
func (s server) checkBootsVirtualMedia() error {
	if !slices.Contains(strings.Fields(s.Manufacturer), "Dell") {
		return nil
	}
	managers, err := s.ManagedBy()
	if err != nil {
		return err
	}
	firmware := "unknown"
	for _, manager := range managers {
		if manager.ManagerType != redfish.BMCManagerType {
			continue
		}
		// Versions start again from 1 with iDRAC10, whose model is such as "17G Monolithic".
		if numberBefore(manager.FirmwareVersion, ".") >= 6 || numberBefore(manager.Model, "G") >= 17 {
			return nil
		}
		firmware = cmp.Or(manager.FirmwareVersion, firmware)
	}
	return fmt.Errorf("its iDRAC's firmware is %s, and only 6.00 or later boots a virtual CD through standard Redfish; update it, or use the provider userProvisioned", firmware)
}

// numberBefore returns zero if the text does not start with a number.
func numberBefore(text, separator string) int {
	text, _, _ = strings.Cut(text, separator)
	number, _ := strconv.Atoi(text)
	return number
}

// installerTarget is Cd, except on Supermicro, where that is a physical drive and the virtual one is UsbCd.
func (s server) installerTarget() redfish.BootSourceOverrideTarget {
	var system struct {
		Boot struct {
			Targets []redfish.BootSourceOverrideTarget `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		}
	}
	const usbCD = "UsbCd"
	if strings.EqualFold(s.Manufacturer, "Supermicro") && json.Unmarshal(s.RawData, &system) == nil && slices.Contains(system.Boot.Targets, usbCD) {
		return usbCD
	}
	return redfish.CdBootSourceOverrideTarget
}
