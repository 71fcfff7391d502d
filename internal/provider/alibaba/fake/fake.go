// Package fake is a stateful fake of Alibaba Cloud's ECS and load balancers.
package fake

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	Region     = "eu-central-1"
	fakeKey    = "LTAIfake"
	fakeSecret = "right-key-secret"
)

type object = fakecloud.Object

type Instance struct {
	id, name, Status, address, Lock string
	tags                            map[string]string
	// disks are those that are deleted with the instance.
	disks    []string
	userData []byte
	settled  time.Time
	reboots  int
}

func (i *Instance) MarshalJSON() ([]byte, error) {
	tags, locks := []object{}, []object{}
	for key, value := range i.tags {
		tags = append(tags, object{"TagKey": key, "TagValue": value})
	}
	if i.Lock != "" {
		locks = append(locks, object{"LockReason": i.Lock})
	}
	return json.Marshal(object{
		"InstanceId": i.id, "InstanceName": i.name, "Status": i.Status, "ZoneId": Region + "a", "InstanceType": "ecs.gn7i",
		"Tags": object{"Tag": tags}, "OperationLocks": object{"LockReason": locks},
		"PublicIpAddress": object{"IpAddress": []string{"203.0.113.7"}}, "EipAddress": object{"IpAddress": ""},
		"VpcAttributes": object{"PrivateIpAddress": object{"IpAddress": []string{i.address}}},
		"NetworkInterfaces": object{"NetworkInterface": []object{
			{"Type": "Secondary", "PrimaryIpAddress": "10.0.0.1"}, {"Type": "Primary", "PrimaryIpAddress": i.address},
		}},
	})
}

// Fake is one region of ECS, VPC, Classic Load Balancer and Resource Manager.
type Fake struct {
	*fakecloud.Cloud
	url       string
	instances *fakecloud.Table[Instance]
	disks     *fakecloud.Table[struct{}]
	// tokens maps a client token to its request and the reply.
	tokens   map[string][2]string
	backends []string

	LastRun url.Values
	// Wide gives pages the size that was asked for, and rejectRun is an error for RunInstances.
	Wide      bool
	RejectRun *Rejection
}

// Rejection is an error reply.
type Rejection struct {
	Status int
	Code   string
}

func New(t *testing.T) *Fake {
	base := fakecloud.New()
	f := &Fake{Cloud: base, instances: fakecloud.NewTable[Instance](base, 25*time.Second), disks: fakecloud.NewTable[struct{}](base, 0), tokens: map[string][2]string{}}
	server := httptest.NewServer(base.Serve(f, func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusBadRequest, object{"Code": "Throttling.User", "Message": "Request was denied due to user flow control."})
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	canonical, signed := checkSignature(r)
	if !signed {
		fakecloud.JSON(w, http.StatusBadRequest, object{"Code": "SignatureDoesNotMatch", "Message": "Specified signature does not match. CanonicalRequest is [" + canonical + "]"})
		return
	}
	reply := f.answer(r.Header.Get("x-acs-version")+" "+r.Header.Get("x-acs-action"), r.URL.Query())
	if no, ok := reply.(Rejection); ok {
		fakecloud.JSON(w, no.Status, object{"Code": no.Code, "Message": "The request was refused."})
		return
	}
	fakecloud.JSON(w, http.StatusOK, reply)
}

// checkSignature follows the definition of ACS3-HMAC-SHA256.
func checkSignature(r *http.Request) (canonical string, ok bool) {
	rest, known := strings.CutPrefix(r.Header.Get("Authorization"), "ACS3-HMAC-SHA256 Credential="+fakeKey+",SignedHeaders=")
	names, signature, _ := strings.Cut(rest, ",Signature=")
	r.Header.Set("Host", r.Host)
	canonical = r.Method + "\n/\n" + strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20") + "\n"
	for name := range strings.SplitSeq(names, ";") {
		canonical += name + ":" + r.Header.Get(name) + "\n"
	}
	canonical += "\n" + names + "\n" + r.Header.Get("x-acs-content-sha256")
	mac := hmac.New(sha256.New, []byte(fakeSecret))
	mac.Write(fmt.Appendf(nil, "ACS3-HMAC-SHA256\n%x", sha256.Sum256([]byte(canonical))))
	return canonical, known && signature == fmt.Sprintf("%x", mac.Sum(nil))
}

var (
	vSwitches = []object{
		{"VSwitchId": "vsw-few", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": Region + "a", "AvailableIpAddressCount": 3, "tag": "nodes"},
		{"VSwitchId": "vsw-b", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": Region + "b", "AvailableIpAddressCount": 900, "tag": "nodes"},
		{"VSwitchId": "vsw-elsewhere", "VSwitchName": "nodes", "VpcId": "vpc-2", "ZoneId": Region + "a", "AvailableIpAddressCount": 800, "tag": "nodes"},
		{"VSwitchId": "vsw-many", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": Region + "a", "AvailableIpAddressCount": 200, "tag": "nodes"},
		{"VSwitchId": "vsw-roomiest", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": Region + "c", "AvailableIpAddressCount": 999},
	}
	securityGroups = []object{
		{"SecurityGroupId": "sg-1", "SecurityGroupName": "nodes", "VpcId": "vpc-1", "tag": "nodes"},
		{"SecurityGroupId": "sg-2", "SecurityGroupName": "more", "VpcId": "vpc-1", "tag": "nodes"},
		{"SecurityGroupId": "sg-elsewhere", "SecurityGroupName": "nodes", "VpcId": "vpc-2", "tag": "nodes"},
	}
	resourceGroups = []object{{"Id": "rg-1", "Name": "prod", "DisplayName": "Production", "tag": "nodes"}, {"Id": "rg-2", "Name": "prod-2"}}
)

// catalogue answers with a page of the items that have the query's values. Their tag is role.
func catalogue(query url.Values, outer, inner string, items []object) object {
	items = slices.DeleteFunc(slices.Clone(items), func(item object) bool {
		for name, value := range item {
			if query.Has(name) && query.Get(name) != value {
				return true
			}
		}
		return query.Has("Tag.1.Key") && (query.Get("Tag.1.Key") != "role" || query.Get("Tag.1.Value") != item["tag"])
	})
	page, next := fakecloud.Page(items, query.Get("PageNumber")+query.Get("NextToken"))
	return object{outer: object{inner: page}, "TotalCount": len(items), "NextToken": next}
}

func (f *Fake) answer(action string, query url.Values) any {
	switch action {
	case "2016-04-28 DescribeVSwitches":
		return catalogue(query, "VSwitches", "VSwitch", vSwitches)
	case "2020-03-31 ListResourceGroups":
		return catalogue(query, "ResourceGroups", "ResourceGroup", resourceGroups)
	case "2014-05-26 DescribeSecurityGroups":
		return catalogue(query, "SecurityGroups", "SecurityGroup", securityGroups)
	case "2014-05-26 DescribeInstanceTypes":
		size := object{"InstanceTypeId": "ecs.gn7i", "CpuCoreCount": 8, "MemorySize": 30.5, "GPUAmount": 1, "GPUSpec": "NVIDIA A10", "CpuArchitecture": "X86"}
		return object{"InstanceTypes": object{"InstanceType": map[string][]object{"": {size}, "ecs.gn7i": {size}}[query.Get("InstanceTypes.1")]}}
	case "2014-05-26 DescribeInstances":
		return f.describe(query)
	case "2014-05-26 RunInstances":
		return f.run(query)
	}
	if name, ok := strings.CutPrefix(action, "2014-05-15 "); ok {
		return f.onBalancer(name, query)
	}
	return f.onInstance(strings.TrimPrefix(action, "2014-05-26 "), query)
}

func tagsOf(query url.Values) map[string]string {
	tags := map[string]string{}
	for n := 1; query.Has(fmt.Sprintf("Tag.%d.Key", n)); n++ {
		tags[query.Get(fmt.Sprintf("Tag.%d.Key", n))] = query.Get(fmt.Sprintf("Tag.%d.Value", n))
	}
	return tags
}

func (f *Fake) describe(query url.Values) any {
	var ids []string
	if query.Get("RegionId") != Region || (query.Has("InstanceIds") && json.Unmarshal([]byte(query.Get("InstanceIds")), &ids) != nil) {
		return Rejection{http.StatusBadRequest, "InvalidParameter"}
	}
	key, value := query.Get("Tag.1.Key"), query.Get("Tag.1.Value")
	found := f.instances.Listed(func(i *Instance) bool { return (ids == nil || slices.Contains(ids, i.id)) && i.tags[key] == value })
	if key != "" {
		found = found[:min(len(found), 1000)]
	}
	page, next := fakecloud.Page(found, query.Get("NextToken"))
	if f.Wide {
		from, _ := strconv.Atoi(query.Get("NextToken"))
		size, _ := strconv.Atoi(query.Get("MaxResults"))
		if page, next = found[from:], ""; len(page) > size {
			page, next = page[:size], strconv.Itoa(from+size)
		}
	}
	return object{"Instances": object{"Instance": page}, "NextToken": next}
}

func (f *Fake) run(query url.Values) any {
	f.LastRun = query
	userData, err := base64.StdEncoding.DecodeString(query.Get("UserData"))
	tags, token := tagsOf(query), query.Get("ClientToken")
	earlier, repeated := f.tokens[token]
	switch {
	case repeated && earlier[0] != query.Encode():
		return Rejection{http.StatusBadRequest, "IdempotentParameterMismatch"}
	case repeated:
		return object{"InstanceIdSets": object{"InstanceIdSet": []string{earlier[1]}}}
	case f.RejectRun != nil:
		return *f.RejectRun
	case err != nil, len(token) > 64, !query.Has("VSwitchId"), !query.Has("SecurityGroupIds.1"):
		return Rejection{http.StatusBadRequest, "InvalidParameter"}
	case len(tags) > 20, slices.ContainsFunc(slices.Collect(maps.Values(tags)), func(value string) bool { return len(value) > 128 }):
		return Rejection{http.StatusBadRequest, "InvalidTagValue.Malformed"}
	case query.Get("ImageId") != "m-ubuntu":
		return Rejection{http.StatusNotFound, "InvalidImageId.NotFound"}
	case f.Full:
		return Rejection{http.StatusForbidden, "OperationDenied.NoStock"}
	case f.OverQuota:
		return Rejection{http.StatusForbidden, "QuotaExceed.ElasticQuota"}
	}
	created := f.Add(query.Get("InstanceName"), tags)
	created.Status, created.userData, created.settled = "Pending", userData, f.Now().Add(time.Minute)
	for n := 1; query.Has(fmt.Sprintf("DataDisk.%d.Category", n)); n++ {
		disk := fmt.Sprint(created.id, "-", n)
		if f.disks.Add(disk, &struct{}{}); query.Get(fmt.Sprintf("DataDisk.%d.DeleteWithInstance", n)) != "false" {
			created.disks = append(created.disks, disk)
		}
	}
	f.After(30*time.Second, func() { created.Status = "Running" })
	if token != "" {
		f.tokens[token] = [2]string{query.Encode(), created.id}
	}
	return object{"InstanceIdSets": object{"InstanceIdSet": []string{created.id}}}
}

func (f *Fake) Add(name string, tags map[string]string) *Instance {
	n := f.Serial()
	id := fmt.Sprintf("i-gw8%05d", n)
	f.disks.Add(id, &struct{}{})
	return f.instances.Add(id, &Instance{id: id, name: name, Status: "Running", tags: tags, disks: []string{id}, address: fmt.Sprintf("10.1.%d.%d", n/250, n%250+2)})
}

// remove leaves the instance's entry in the load balancer.
func (f *Fake) remove(i *Instance) {
	for _, disk := range i.disks {
		f.disks.Remove(disk)
	}
	f.instances.Remove(i.id)
}

func (f *Fake) onInstance(action string, query url.Values) any {
	switch i := f.instances.Get(query.Get("InstanceId") + query.Get("ResourceId.1")); {
	case i == nil:
		return Rejection{http.StatusNotFound, "InvalidInstanceId.NotFound"}
	case action == "DescribeInstanceAttribute":
	case action == "GetInstanceConsoleOutput":
		// https://www.alibabacloud.com/help/en/ecs/developer-reference/api-ecs-2014-05-26-getinstanceconsoleoutput
		return object{"ConsoleOutput": []byte("Booting " + i.id)}
	case action == "UntagResources":
		for n := 1; query.Has(fmt.Sprint("TagKey.", n)); n++ {
			delete(i.tags, query.Get(fmt.Sprint("TagKey.", n)))
		}
	case action == "TagResources":
		maps.Copy(i.tags, tagsOf(query))
	case action == "DeleteInstance" && f.Now().Before(i.settled):
		return Rejection{http.StatusForbidden, "IncorrectInstanceStatus.Initializing"}
	case action == "DeleteInstance" && (i.Status == "Stopped" || i.Status == "Running" && query.Get("Force") == "true"):
		i.Status = "Stopping"
		f.After(12*time.Second, func() { f.remove(i) })
	case action == "RebootInstance" && i.Status == "Running":
		i.reboots++
	case action == "StartInstance" && i.Status == "Stopped":
		i.Status = "Starting"
		f.After(10*time.Second, func() { i.Status = "Running" })
	default:
		return Rejection{http.StatusForbidden, "IncorrectInstanceStatus"}
	}
	return object{"RequestId": "1"}
}

func (f *Fake) onBalancer(action string, query url.Values) any {
	var servers []struct {
		ID string `json:"ServerId"`
	}
	switch {
	case query.Get("LoadBalancerId") != "lb-api":
		return Rejection{http.StatusNotFound, "InvalidLoadBalancerId.NotFound"}
	case action == "DescribeLoadBalancerAttribute":
	case json.Unmarshal([]byte(query.Get("BackendServers")), &servers) != nil:
		return Rejection{http.StatusBadRequest, "InvalidParameter"}
	case action == "AddBackendServers" && f.instances.Get(servers[0].ID) != nil:
		f.backends = append(f.backends, servers[0].ID)
	case action == "RemoveBackendServers":
		f.backends = slices.DeleteFunc(f.backends, func(id string) bool { return id == servers[0].ID })
	default:
		return Rejection{http.StatusBadRequest, "InvalidServerId.NotExist"}
	}
	backends := []object{}
	for _, id := range f.backends {
		backends = append(backends, object{"ServerId": id, "Weight": 100, "Type": "ecs"})
	}
	return object{"BackendServers": object{"BackendServer": backends}}
}

func (f *Fake) Find(providerID string) *Instance {
	return f.instances.Get(strings.TrimPrefix(providerID, Region+"."))
}

func (f *Fake) Backend() cloudtest.Backend {
	const prefix = Region + "."
	return cloudtest.Backend{
		Account: cloud.Account{
			Region: Region, Endpoint: f.url, ServiceEndpoints: map[string]string{"vpc": f.url, "slb": f.url, "resourcemanager": f.url},
			Secret: fakecloud.Secret("access_key_id", fakeKey, "access_key_secret", fakeSecret),
		},
		WrongSecret: fakecloud.Secret("access_key_id", fakeKey, "access_key_secret", "wrong-key-secret"),
		// A request's parameters contain the user data, in an encoding that the suite does not look for.
		Secrets:     []string{fakeSecret, "wrong-key-secret", "UserData=", "RegionId="},
		Environment: map[string]string{"ALIBABA_CLOUD_ACCESS_KEY_ID": fakeKey, "ALIBABA_CLOUD_ACCESS_KEY_SECRET": fakeSecret},
		Advance:     f.Advance, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		Instances:     func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.instances.IDs(prefix) }) },
		SideResources: func() []string { return fakecloud.Read(f.Cloud, func() []string { return f.disks.IDs("disk ") }) },
		Members: func() (members []string) {
			f.Do(func() {
				for _, id := range f.backends {
					members = append(members, prefix+id)
				}
			})
			return members
		},
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte { return f.Find(id).userData }),
		Reboots:  fakecloud.Locked(f.Cloud, func(id string) int { return f.Find(id).reboots }),
		Plant:    fakecloud.Locked(f.Cloud, func(name string) string { return prefix + f.Add(name, map[string]string{"team": "a"}).id }),
		Clone:    fakecloud.Locked(f.Cloud, func(id string) string { return prefix + f.Add(f.Find(id).name, maps.Clone(f.Find(id).tags)).id }),
		Stop:     func(id string) { f.Do(func() { f.Find(id).Status = "Stopped" }) },
		Destroy:  func(id string) { f.Do(func() { f.remove(f.Find(id)) }) },
	}
}
