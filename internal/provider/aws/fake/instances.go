package fake

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
)

const (
	bootTime     = 25 * time.Second
	shutdownTime = 25 * time.Second
	// lingerTime is how long a terminated instance stays listed.
	lingerTime = 90 * time.Minute
)

type tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type device struct {
	Name   string `xml:"deviceName"`
	Volume string `xml:"ebs>volumeId,omitempty"`
	Delete bool   `xml:"ebs>deleteOnTermination"`
}

type volume struct{ tags []tag }

type instance struct {
	ID          string    `xml:"instanceId"`
	Type        string    `xml:"instanceType"`
	State       string    `xml:"instanceState>name"`
	Reason      string    `xml:"stateReason>code,omitempty"`
	Message     string    `xml:"stateReason>message,omitempty"`
	Zone        string    `xml:"placement>availabilityZone"`
	Launched    time.Time `xml:"launchTime"`
	IP          string    `xml:"privateIpAddress,omitempty"`
	DNS         string    `xml:"privateDnsName"`
	Lifecycle   string    `xml:"instanceLifecycle,omitempty"`
	SpotRequest string    `xml:"spotInstanceRequestId,omitempty"`
	Devices     []device  `xml:"blockDeviceMapping>item"`
	Tags        []tag     `xml:"tagSet>item"`

	userData []byte
	reboots  int
}

func (i *instance) providerID() string { return "aws:///" + i.Zone + "/" + i.ID }

func (i *instance) fields() map[string]string {
	return withTags(i.Tags, map[string]string{"instance-id": i.ID, "instance-state-name": i.State})
}

func withTags(tags []tag, fields map[string]string) map[string]string {
	for _, t := range tags {
		fields["tag:"+t.Key] = t.Value
	}
	return fields
}

func tagsAt(form url.Values, prefix string) (tags []tag) {
	for _, at := range members(form, prefix, "Key") {
		tags = append(tags, tag{form.Get(at + ".Key"), form.Get(at + ".Value")})
	}
	return tags
}

func tagsFor(form url.Values, resourceType string) []tag {
	for _, at := range members(form, "TagSpecification", "ResourceType") {
		if form.Get(at+".ResourceType") == resourceType {
			return tagsAt(form, at+".Tag")
		}
	}
	return nil
}

// launch is what a client token stands for.
type launch struct {
	request  string
	instance *instance
}

type reservation struct {
	Instances []*instance `xml:"instancesSet>item"`
}

func (c *Cloud) runInstances(form url.Values) (any, *failure) {
	c.LastLaunch = form
	if c.LimitLaunches && !c.bucket.AllowN(c.Now(), 1) {
		c.ThrottledLaunches++
		return nil, &failure{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	}
	place := slices.IndexFunc(subnets, func(s subnet) bool { return s.ID == form.Get("NetworkInterface.1.SubnetId") })
	if place < 0 {
		return nil, bad("InvalidSubnetID.NotFound", "The subnet ID does not exist")
	}
	// A token is valid only within the zone that the request implies.
	token := subnets[place].Zone + "/" + form.Get("ClientToken")
	if earlier, ok := c.launches[token]; ok {
		if earlier.request != form.Encode() {
			return nil, bad("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
		}
		if earlier.instance.State == "terminated" {
			return nil, bad("IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.")
		}
		return reservation{[]*instance{earlier.instance}}, nil
	}
	userData, err := base64.StdEncoding.DecodeString(form.Get("UserData"))
	if err != nil || len(userData) > 16384 {
		return nil, bad("InvalidParameterValue", "User data is limited to 16384 bytes, in base64")
	}
	if failed := c.checkLaunch(form, subnets[place]); failed != nil {
		return nil, failed
	}

	created := c.add(&instance{Type: form.Get("InstanceType"), State: "pending", Zone: subnets[place].Zone, Tags: tagsFor(form, "instance"), userData: userData})
	c.launches[token] = launch{form.Encode(), created}
	c.attachVolumes(created, form)
	if form.Get("InstanceMarketOptions.MarketType") == "spot" {
		c.requestSpot(created, form)
	}
	reason := c.DieAtLaunch
	c.After(bootTime, func() {
		if created.State == "pending" && reason != "" {
			c.end(created, reason)
		} else if created.State == "pending" {
			created.State = "running"
		}
	})
	return reservation{[]*instance{created}}, nil
}

func (c *Cloud) modifyInstanceAttribute(form url.Values) (any, *failure) {
	id := form.Get("InstanceId")
	if c.instances.Get(id) == nil {
		return nil, bad("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
	}
	if form.Get("SourceDestCheck.Value") == "false" {
		c.Forwarding = append(c.Forwarding, id)
	}
	return nil, nil
}

func (c *Cloud) checkLaunch(form url.Values, in subnet) *failure {
	for _, id := range list(form, "NetworkInterface.1.SecurityGroupId") {
		if !slices.ContainsFunc(securityGroups, func(g securityGroup) bool { return g.ID == id && g.VPC == in.VPC }) {
			return bad("InvalidGroup.NotFound", "The security group '%s' does not exist in VPC '%s'", id, in.VPC)
		}
	}
	const spot = "InstanceMarketOptions.SpotOptions."
	terminates := cmp.Or(form.Get(spot+"InstanceInterruptionBehavior"), "terminate") == "terminate"
	switch {
	case form.Get("MinCount") == "" || form.Get("MaxCount") == "" || len(form.Get("ClientToken")) > 64:
		return bad("MissingParameter", "The request must contain MinCount and MaxCount, and a short ClientToken")
	case !slices.ContainsFunc(images, func(i image) bool { return i.ID == form.Get("ImageId") }):
		return bad("InvalidAMIID.NotFound", "The image id does not exist")
	case terminates == (form.Get(spot+"SpotInstanceType") == "persistent"):
		return bad("InvalidParameterCombination", "A request is persistent if, and only if, an interruption does not terminate")
	case in.Zone == c.NotOfferedIn:
		return bad("Unsupported", "Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", form.Get("InstanceType"), in.Zone)
	case c.Full:
		return &failure{http.StatusInternalServerError, "InsufficientInstanceCapacity", "We currently do not have sufficient capacity."}
	case c.OverQuota:
		return bad("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit allows.")
	}
	return nil
}

func (c *Cloud) add(i *instance) *instance {
	n := c.Serial()
	i.ID, i.Launched = fmt.Sprintf("i-%017x", n), c.Now().UTC()
	i.IP, i.DNS = fmt.Sprintf("10.0.%d.%d", n/250, n%250+4), fmt.Sprintf("ip-10-0-%d-%d.%s.compute.internal", n/250, n%250+4, Region)
	return c.instances.Add(i.ID, i)
}

func (c *Cloud) attachVolumes(to *instance, form url.Values) {
	deleted := map[string]bool{}
	for _, d := range imageDevices {
		deleted[d.Name] = d.Delete
	}
	for _, at := range members(form, "BlockDeviceMapping", "DeviceName") {
		deleted[form.Get(at+".DeviceName")] = form.Get(at+".Ebs.DeleteOnTermination") == "true"
	}
	for _, name := range slices.Sorted(maps.Keys(deleted)) {
		id := fmt.Sprintf("vol-%017x", c.Serial())
		c.volumes.Add(id, &volume{tagsFor(form, "volume")})
		to.Devices = append(to.Devices, device{name, id, deleted[name]})
	}
}

func (c *Cloud) describeInstances(form url.Values) (any, *failure) {
	size, _ := strconv.Atoi(form.Get("MaxResults"))
	if form.Has("MaxResults") && (size < 5 || size > 1000) {
		return nil, bad("InvalidParameterValue", "Value for parameter maxResults is invalid")
	}
	if !c.FullPages || size == 0 {
		size = fakecloud.PageSize
	}
	page, next := fakecloud.PageOf(size, filtered(form, c.instances.Listed(nil)), form.Get("NextToken"))
	var reservations []reservation
	for _, i := range page {
		reservations = append(reservations, reservation{[]*instance{i}})
	}
	return struct {
		Reservations []reservation `xml:"reservationSet>item"`
		Next         string        `xml:"nextToken,omitempty"`
	}{reservations, next}, nil
}

func (c *Cloud) onInstance(act func(*instance) *failure) action {
	return func(form url.Values) (any, *failure) {
		found := c.instances.Listed(func(i *instance) bool { return i.ID == form.Get("InstanceId.1") })
		if len(found) == 0 {
			return nil, bad("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", form.Get("InstanceId.1"))
		}
		return nil, act(found[0])
	}
}

// consoleOutput is that of an instance which is not built on Nitro.
// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_GetConsoleOutput.html
func (c *Cloud) consoleOutput(form url.Values) (any, *failure) {
	if form.Get("Latest") == "true" {
		return nil, bad("UnsupportedOperation", "This instance type does not support retrieving the latest console output.")
	}
	return struct {
		Output string `xml:"output"`
	}{base64.StdEncoding.EncodeToString([]byte("Booting " + form.Get("InstanceId")))}, nil
}

func (c *Cloud) terminate(i *instance) *failure {
	if i.State != "terminated" && i.State != "shutting-down" {
		i.State = "shutting-down"
		c.After(shutdownTime, func() { c.end(i, "Client.UserInitiatedShutdown") })
	}
	return nil
}

func (c *Cloud) end(i *instance, reason string) {
	for _, d := range i.Devices {
		if d.Delete {
			c.volumes.Remove(d.Volume)
		}
	}
	// Targets that are addresses stay.
	for _, members := range c.targets {
		delete(members, i.ID)
	}
	i.State, i.Reason, i.Message, i.IP, i.DNS, i.Devices = "terminated", reason, reason+": ended", "", "", nil
	c.After(lingerTime, func() { c.instances.Remove(i.ID) })
	c.spotInstanceEnded(i)
}

// reboot is ignored for an instance that is not running, as in EC2.
func (c *Cloud) reboot(i *instance) *failure {
	if i.State == "running" {
		i.reboots++
	}
	return nil
}

func (c *Cloud) start(i *instance) *failure {
	if i.State != "stopped" {
		return bad("IncorrectInstanceState", "The instance is not in a state from which it can be started.")
	}
	i.State = "pending"
	c.After(bootTime, func() { i.State = "running" })
	return nil
}

func (c *Cloud) changeTags(form url.Values) (any, *failure) {
	for _, id := range list(form, "ResourceId") {
		var tags *[]tag
		if i := c.instances.Get(id); i != nil {
			tags = &i.Tags
		} else if v := c.volumes.Get(id); v != nil {
			tags = &v.tags
		} else {
			return nil, bad("InvalidID", "The ID '%s' is not valid", id)
		}
		for _, added := range tagsAt(form, "Tag") {
			if *tags = slices.DeleteFunc(*tags, func(t tag) bool { return t.Key == added.Key }); form.Get("Action") == "CreateTags" {
				*tags = append(*tags, added)
			}
		}
	}
	return nil, nil
}

type spotRequest struct {
	ID       string `xml:"spotInstanceRequestId"`
	Instance string `xml:"instanceId"`
	Status   string `xml:"status>code"`

	tags       []tag
	persistent bool
}

func (s *spotRequest) fields() map[string]string {
	return withTags(s.tags, map[string]string{"status-code": s.Status, "state": "active"})
}

func (c *Cloud) requestSpot(i *instance, form url.Values) {
	i.Lifecycle, i.SpotRequest = "spot", fmt.Sprintf("sir-%08d", c.Serial())
	c.spot.Add(i.SpotRequest, &spotRequest{
		ID: i.SpotRequest, Instance: i.ID, Status: "fulfilled", tags: tagsFor(form, "spot-instances-request"),
		persistent: form.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType") == "persistent",
	})
}

// spotInstanceEnded closes a one-time request. A persistent one opens again, and in the end creates an
// instance without the tags.
func (c *Cloud) spotInstanceEnded(i *instance) {
	if request := c.spot.Get(i.SpotRequest); request == nil || !request.persistent {
		c.spot.Remove(i.SpotRequest)
		return
	}
	c.After(10*time.Minute, func() {
		if c.spot.Get(i.SpotRequest) != nil {
			c.add(&instance{State: "running", Zone: i.Zone})
		}
	})
}

func (c *Cloud) describeSpotRequests(form url.Values) (any, *failure) {
	page, next := fakecloud.Page(filtered(form, c.spot.Listed(nil)), form.Get("NextToken"))
	return struct {
		Items []*spotRequest `xml:"spotInstanceRequestSet>item"`
		Next  string         `xml:"nextToken,omitempty"`
	}{page, next}, nil
}

func (c *Cloud) cancelSpotRequest(form url.Values) (any, *failure) {
	id := form.Get("SpotInstanceRequestId.1")
	if c.spot.Get(id) == nil {
		return nil, bad("InvalidSpotInstanceRequestID.NotFound", "The spot instance request ID '%s' does not exist", id)
	}
	c.spot.Remove(id)
	return nil, nil
}
