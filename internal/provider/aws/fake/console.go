package fake

import (
	"fmt"
	"path"
	"slices"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// Backend returns the fake as the conformance suite sees it, but for the configs.
func (c *Cloud) Backend() cloudtest.Backend {
	plant := func(tags []tag) string {
		return c.add(&instance{Type: "m7i.large", State: "running", Zone: subnets[0].Zone, Tags: tags}).providerID()
	}
	return cloudtest.Backend{
		Account:     c.Account(),
		Environment: map[string]string{"AWS_ACCESS_KEY_ID": AccessKeyID, "AWS_SECRET_ACCESS_KEY": SecretKey},
		Advance:     c.Advance, ExpireLogins: c.ExpireLogins, SetFull: c.SetFull, SetOverQuota: c.SetOverQuota,
		Instances: func() []string { return fakecloud.Read(c.Cloud, c.live) },
		Members:   func() []string { return fakecloud.Read(c.Cloud, c.members) },
		SideResources: func() []string {
			return fakecloud.Read(c.Cloud, func() []string { return append(c.volumes.IDs(""), c.spot.IDs("")...) })
		},
		UserData: func(id string) []byte { return fakecloud.Read(c.Cloud, func() []byte { return c.find(id).userData }) },
		Reboots:  func(id string) int { return fakecloud.Read(c.Cloud, func() int { return c.find(id).reboots }) },
		Plant: func(name string) string {
			return fakecloud.Read(c.Cloud, func() string { return plant([]tag{{"Name", name}}) })
		},
		Clone: func(id string) string {
			return fakecloud.Read(c.Cloud, func() string { return plant(slices.Clone(c.find(id).Tags)) })
		},
		Stop:    func(id string) { c.Do(func() { c.find(id).State = "stopped" }) },
		Destroy: func(id string) { c.Do(func() { c.end(c.find(id), "Client.UserInitiatedShutdown") }) },
	}
}

// GiveNotice announces that a spot instance will be taken back.
func (c *Cloud) GiveNotice(providerID string) {
	c.Do(func() { c.spot.Get(c.find(providerID).SpotRequest).Status = "marked-for-termination" })
}

func (c *Cloud) find(providerID string) *instance { return c.instances.Get(path.Base(providerID)) }

func (c *Cloud) live() (providerIDs []string) {
	for _, i := range c.instances.All(func(i *instance) bool { return i.State != "terminated" }) {
		providerIDs = append(providerIDs, i.providerID())
	}
	return providerIDs
}

// members returns the instances that are in every balancer, and describes each entry beyond those.
func (c *Cloud) members() (found []string) {
	whole := map[string]bool{}
	for _, i := range c.instances.All(nil) {
		if c.targets["classic"][i.ID] && c.targets["by-id"][i.ID] && c.targets["by-ip"][i.IP] {
			found, whole[i.ID], whole[i.IP] = append(found, i.providerID()), true, true
		}
	}
	for group, targets := range c.targets {
		for target := range targets {
			if !whole[target] {
				found = append(found, fmt.Sprint(target, " in ", group))
			}
		}
	}
	return found
}
