package convert

import (
	"cmp"
	"fmt"
	"path"
	"regexp"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftGCP(config field) {
	spec := &v1beta1.GCPSpec{
		Zone:        config.at("zone").str(),
		MachineType: config.at("machineType").required(),
		NetworkInterfaces: each(config.at("networkInterfaces"), func(f field) v1beta1.GCPNetworkInterface {
			return v1beta1.GCPNetworkInterface{
				Network: f.at("network").str(), Subnetwork: f.at("subnetwork").str(), Project: f.at("projectID").str(), PublicIP: f.at("publicIP").bool(),
			}
		}),
		NetworkTags:        config.at("tags").strs(),
		CanIPForward:       config.at("canIPForward").bool(),
		TargetPools:        config.at("targetPools").strs(),
		DeletionProtection: config.at("deletionProtection").bool(),
		ConfidentialCompute: oneOf(config.at("confidentialCompute"), map[string]string{
			"Disabled": "", "Enabled": "SEV", "AMDEncryptedVirtualization": "SEV", "AMDEncryptedVirtualizationNestedPaging": "SEV_SNP", "IntelTrustedDomainExtensions": "TDX",
		}),
		Market:            gcpMarket(config),
		OnHostMaintenance: enum(config.at("onHostMaintenance"), "Migrate", "Terminate"),
		AutomaticRestart:  oneOf(config.at("restartPolicy"), map[string]*bool{"Always": new(true), "Never": new(false)}),
		Labels:            config.at("labels").strMap(field.str),
		Metadata:          config.at("gcpMetadata").pairs("key"),
	}
	m.Spec.Provider.GCP = spec
	if !m.zoned {
		config.at("zone").required()
	}
	m.cloud.Project = config.at("projectID").str()
	m.gcpDisks(config.at("disks"))
	if account, given := only(config.at("serviceAccounts")); given {
		spec.ServiceAccount = &v1beta1.GCPServiceAccount{Email: account.at("email").required(), Scopes: account.at("scopes").strs()}
	}
	if gpus, given := only(config.at("gpus")); given {
		spec.GPUs = &v1beta1.GCPGPUs{Type: gpus.at("type").required(), Count: gpus.at("count").int()}
	}
	if shield := config.at("shieldedInstanceConfig"); shield.present() && !shield.empty() {
		spec.ShieldedInstance = &v1beta1.GCPShieldedInstance{
			SecureBoot: orZero(shield.at("secureBoot").enabled()), VTPM: shield.at("virtualizedTrustedPlatformModule").enabled(),
			IntegrityMonitoring: shield.at("integrityMonitoring").enabled(),
		}
	}
	config.at("resourceManagerTags").drop("Remuda takes the IDs of tags, not their names; give them in resourceManagerTags")
	spec.InstanceGroups = m.gcpInstanceGroups(spec.Zone)
	if m.region = spec.Summary().Region; m.region == "" {
		m.region = config.at("region").str()
	}
	config.at("region").dropUnless(m.region, "the region follows from the zone")
	m.sameKeys(config, "gcp-cloud-credentials", "service_account.json")
}

// only returns the item of a list that may have one at most.
func only(f field) (item field, given bool) {
	items := f.list()
	if len(items) > 1 {
		f.fail("may have only one entry")
	}
	if len(items) == 0 {
		return item, false
	}
	return items[0], true
}

func (m *machine) gcpDisks(disks field) {
	spec := m.Spec.Provider.GCP
	for _, f := range disks.list() {
		disk := v1beta1.GCPDisk{
			Size: f.at("sizeGb").gi(), Type: f.at("type").str(), Labels: f.at("labels").strMap(field.str),
			KMSKeyServiceAccount: f.at("encryptionKey.kmsKeyServiceAccount").str(),
		}
		if key := f.at("encryptionKey.kmsKey"); !key.empty() {
			project := cmp.Or(key.at("projectID").str(), m.cloud.Project)
			if project == "" {
				key.at("projectID").required()
			}
			disk.KMSKey = fmt.Sprintf("projects/%s/locations/%s/keyRings/%s/cryptoKeys/%s", project, key.at("location").required(), key.at("keyRing").required(), key.at("name").required())
		}
		if !f.at("boot").bool() {
			spec.DataDisks = append(spec.DataDisks, v1beta1.GCPDataDisk{GCPDisk: disk, Image: f.at("image").str(), Retain: !f.at("autoDelete").bool()})
			continue
		}
		if spec.Image != "" {
			f.at("boot").fail("another disk is the boot disk already")
		}
		spec.BootDisk, spec.Image = disk, f.at("image").required()
		f.at("autoDelete").dropUnless("true", "the boot disk is always deleted with its instance")
	}
	if spec.Image == "" {
		disks.fail("a boot disk is missing")
	}
}

func gcpMarket(config field) v1beta1.GCPMarket {
	preemptible := config.at("preemptible")
	if enum(config.at("provisioningModel"), "Spot", "Standard") == "Spot" {
		preemptible.dropUnless("false", "a spot instance is preemptible already")
		return v1beta1.GCPMarketSpot
	}
	if preemptible.bool() {
		return v1beta1.GCPMarketPreemptible
	}
	return ""
}

// gcpInstanceGroups returns the group behind the API's load balancer, to which OpenShift adds its control plane unasked.
func (m *machine) gcpInstanceGroups(zone string) []v1beta1.GCPInstanceGroup {
	id := m.Metadata.Labels[clusterLabel]
	if m.Spec.Role != v1beta1.RoleControlPlane || id == "" || zone == "" {
		return nil
	}
	return []v1beta1.GCPInstanceGroup{{Name: id + "-master-" + zone, BackendService: id + "-api-internal"}}
}

func (m *machine) gcpZone(domain field) v1beta1.Zone {
	zone := domain.at("zone").required()
	return v1beta1.Zone{Name: zone, Provider: v1beta1.ProviderOverrides{GCP: &v1beta1.GCPOverrides{Zone: zone, InstanceGroups: m.gcpInstanceGroups(zone)}}}
}

var gcpLinkProject = regexp.MustCompile(`(?:^|/)projects/([^/]+)/`)

func (m *machine) kubermaticGCP(config field) {
	// Kubermatic takes a network by its name or by its link.
	network, subnetwork := config.at("network").str(), config.at("subnetwork").str()
	nic := v1beta1.GCPNetworkInterface{Network: path.Base(cmp.Or(network, "default")), PublicIP: *cmp.Or(config.at("assignPublicIPAddress").boolPtr(), new(true))}
	if subnetwork != "" {
		if nic.Subnetwork = path.Base(subnetwork); network == "" {
			nic.Network = ""
		}
	}
	if match := gcpLinkProject.FindStringSubmatch(cmp.Or(subnetwork, network)); match != nil {
		nic.Project = match[1]
	}
	spec := &v1beta1.GCPSpec{
		Zone:                 config.at("zone").required(),
		MachineType:          config.at("machineType").required(),
		Image:                config.at("customImage").str(),
		BootDisk:             v1beta1.GCPDisk{Size: config.at("diskSize").gi(), Type: config.at("diskType").str()},
		GuestOSFeatures:      config.at("guestOSFeatures").strs(),
		NetworkInterfaces:    []v1beta1.GCPNetworkInterface{nic},
		NetworkTags:          config.at("tags").strs(),
		MinCPUPlatform:       config.at("minCPUPlatform").str(),
		NestedVirtualization: config.at("enableNestedVirtualization").bool(),
		Market:               gcpMarket(config),
		AutomaticRestart:     config.at("automaticRestart").boolPtr(),
		Labels:               config.at("labels").strMap(field.str),
	}
	m.Spec.Provider.GCP = spec
	if disable := config.at("disableMachineServiceAccount"); !disable.bool() {
		disable.note("Kubermatic gave machines its own service account, and new ones get none; name one in serviceAccount")
	}
	config.dropAll("it is a setting of the cloud-controller-manager", "multizone", "regional")
	m.cloud.Project = m.setting("project", config.at("projectID"))
	m.requiredCredential("service_account.json (as JSON, not base64)", config.at("serviceAccount"), "GOOGLE_SERVICE_ACCOUNT")
}
