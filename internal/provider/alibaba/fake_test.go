package alibaba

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
	fakeRegion = "eu-central-1"
	fakeKey    = "LTAIfake"
	fakeSecret = "right-key-secret"
)

type object = fakecloud.Object

type fakeInstance struct {
	id, name, status, address, lock string
	tags                            map[string]string
	// disks are those that are deleted with the instance.
	disks    []string
	userData []byte
	settled  time.Time
	reboots  int
}

func (i *fakeInstance) MarshalJSON() ([]byte, error) {
	tags, locks := []object{}, []object{}
	for key, value := range i.tags {
		tags = append(tags, object{"TagKey": key, "TagValue": value})
	}
	if i.lock != "" {
		locks = append(locks, object{"LockReason": i.lock})
	}
	return json.Marshal(object{
		"InstanceId": i.id, "InstanceName": i.name, "Status": i.status, "ZoneId": fakeRegion + "a", "InstanceType": "ecs.gn7i",
		"Tags": object{"Tag": tags}, "OperationLocks": object{"LockReason": locks},
		"PublicIpAddress": object{"IpAddress": []string{"203.0.113.7"}}, "EipAddress": object{"IpAddress": ""},
		"VpcAttributes": object{"PrivateIpAddress": object{"IpAddress": []string{i.address}}},
		"NetworkInterfaces": object{"NetworkInterface": []object{
			{"Type": "Secondary", "PrimaryIpAddress": "10.0.0.1"}, {"Type": "Primary", "PrimaryIpAddress": i.address},
		}},
	})
}

// fake is one region of ECS, VPC, Classic Load Balancer and Resource Manager.
type fake struct {
	*fakecloud.Cloud
	url       string
	instances *fakecloud.Table[fakeInstance]
	disks     *fakecloud.Table[struct{}]
	// tokens maps a client token to its request and the reply.
	tokens   map[string][2]string
	backends []string

	lastRun url.Values
	// wide gives pages the size that was asked for, and rejectRun is an error for RunInstances.
	wide      bool
	rejectRun *rejected
}

type rejected struct {
	status int
	code   string
}

func newFake(t *testing.T) *fake {
	base := fakecloud.New()
	f := &fake{Cloud: base, instances: fakecloud.NewTable[fakeInstance](base, 25*time.Second), disks: fakecloud.NewTable[struct{}](base, 0), tokens: map[string][2]string{}}
	server := httptest.NewServer(base.Serve(f, func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.JSON(w, http.StatusBadRequest, object{"Code": "Throttling.User", "Message": "Request was denied due to user flow control."})
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	canonical, signed := checkSignature(r)
	if !signed {
		fakecloud.JSON(w, http.StatusBadRequest, object{"Code": "SignatureDoesNotMatch", "Message": "Specified signature does not match. CanonicalRequest is [" + canonical + "]"})
		return
	}
	reply := f.answer(r.Header.Get("x-acs-version")+" "+r.Header.Get("x-acs-action"), r.URL.Query())
	if no, ok := reply.(rejected); ok {
		fakecloud.JSON(w, no.status, object{"Code": no.code, "Message": "The request was refused."})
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
		{"VSwitchId": "vsw-few", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": fakeRegion + "a", "AvailableIpAddressCount": 3, "tag": "nodes"},
		{"VSwitchId": "vsw-b", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": fakeRegion + "b", "AvailableIpAddressCount": 900, "tag": "nodes"},
		{"VSwitchId": "vsw-elsewhere", "VSwitchName": "nodes", "VpcId": "vpc-2", "ZoneId": fakeRegion + "a", "AvailableIpAddressCount": 800, "tag": "nodes"},
		{"VSwitchId": "vsw-many", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": fakeRegion + "a", "AvailableIpAddressCount": 200, "tag": "nodes"},
		{"VSwitchId": "vsw-roomiest", "VSwitchName": "nodes", "VpcId": "vpc-1", "ZoneId": fakeRegion + "c", "AvailableIpAddressCount": 999},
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

func (f *fake) answer(action string, query url.Values) any {
	switch action {
	case "2016-04-28 DescribeVSwitches":
		return catalogue(query, "VSwitches", "VSwitch", vSwitches)
	case "2020-03-31 ListResourceGroups":
		return catalogue(query, "ResourceGroups", "ResourceGroup", resourceGroups)
	case "2014-05-26 DescribeSecurityGroups":
		return catalogue(query, "SecurityGroups", "SecurityGroup", securityGroups)
	case "2014-05-26 DescribeInstanceTypes":
		size := object{"CpuCoreCount": 8, "MemorySize": 30.5, "GPUAmount": 1, "GPUSpec": "NVIDIA A10", "CpuArchitecture": "X86"}
		return object{"InstanceTypes": object{"InstanceType": map[string][]object{"ecs.gn7i": {size}}[query.Get("InstanceTypes.1")]}}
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

func (f *fake) describe(query url.Values) any {
	var ids []string
	if query.Get("RegionId") != fakeRegion || (query.Has("InstanceIds") && json.Unmarshal([]byte(query.Get("InstanceIds")), &ids) != nil) {
		return rejected{http.StatusBadRequest, "InvalidParameter"}
	}
	key, value := query.Get("Tag.1.Key"), query.Get("Tag.1.Value")
	found := f.instances.Listed(func(i *fakeInstance) bool { return (ids == nil || slices.Contains(ids, i.id)) && i.tags[key] == value })
	if key != "" {
		found = found[:min(len(found), 1000)]
	}
	page, next := fakecloud.Page(found, query.Get("NextToken"))
	if f.wide {
		from, _ := strconv.Atoi(query.Get("NextToken"))
		size, _ := strconv.Atoi(query.Get("MaxResults"))
		if page, next = found[from:], ""; len(page) > size {
			page, next = page[:size], strconv.Itoa(from+size)
		}
	}
	return object{"Instances": object{"Instance": page}, "NextToken": next}
}

func (f *fake) run(query url.Values) any {
	f.lastRun = query
	userData, err := base64.StdEncoding.DecodeString(query.Get("UserData"))
	tags, token := tagsOf(query), query.Get("ClientToken")
	earlier, repeated := f.tokens[token]
	switch {
	case repeated && earlier[0] != query.Encode():
		return rejected{http.StatusBadRequest, "IdempotentParameterMismatch"}
	case repeated:
		return object{"InstanceIdSets": object{"InstanceIdSet": []string{earlier[1]}}}
	case f.rejectRun != nil:
		return *f.rejectRun
	case err != nil, len(token) > 64, !query.Has("VSwitchId"), !query.Has("SecurityGroupIds.1"):
		return rejected{http.StatusBadRequest, "InvalidParameter"}
	case len(tags) > 20, slices.ContainsFunc(slices.Collect(maps.Values(tags)), func(value string) bool { return len(value) > 128 }):
		return rejected{http.StatusBadRequest, "InvalidTagValue.Malformed"}
	case query.Get("ImageId") != "m-ubuntu":
		return rejected{http.StatusNotFound, "InvalidImageId.NotFound"}
	case f.Full:
		return rejected{http.StatusForbidden, "OperationDenied.NoStock"}
	case f.OverQuota:
		return rejected{http.StatusForbidden, "QuotaExceed.ElasticQuota"}
	}
	created := f.add(query.Get("InstanceName"), tags)
	created.status, created.userData, created.settled = "Pending", userData, f.Now().Add(time.Minute)
	for n := 1; query.Has(fmt.Sprintf("DataDisk.%d.Category", n)); n++ {
		disk := fmt.Sprint(created.id, "-", n)
		if f.disks.Add(disk, &struct{}{}); query.Get(fmt.Sprintf("DataDisk.%d.DeleteWithInstance", n)) != "false" {
			created.disks = append(created.disks, disk)
		}
	}
	f.After(30*time.Second, func() { created.status = "Running" })
	if token != "" {
		f.tokens[token] = [2]string{query.Encode(), created.id}
	}
	return object{"InstanceIdSets": object{"InstanceIdSet": []string{created.id}}}
}

func (f *fake) add(name string, tags map[string]string) *fakeInstance {
	n := f.Serial()
	id := fmt.Sprintf("i-gw8%05d", n)
	f.disks.Add(id, &struct{}{})
	return f.instances.Add(id, &fakeInstance{id: id, name: name, status: "Running", tags: tags, disks: []string{id}, address: fmt.Sprintf("10.1.%d.%d", n/250, n%250+2)})
}

// remove leaves the instance's entry in the load balancer.
func (f *fake) remove(i *fakeInstance) {
	for _, disk := range i.disks {
		f.disks.Remove(disk)
	}
	f.instances.Remove(i.id)
}

func (f *fake) onInstance(action string, query url.Values) any {
	switch i := f.instances.Get(query.Get("InstanceId") + query.Get("ResourceId.1")); {
	case i == nil:
		return rejected{http.StatusNotFound, "InvalidInstanceId.NotFound"}
	case action == "DescribeInstanceAttribute":
	case action == "TagResources":
		maps.Copy(i.tags, tagsOf(query))
	case action == "DeleteInstance" && f.Now().Before(i.settled):
		return rejected{http.StatusForbidden, "IncorrectInstanceStatus.Initializing"}
	case action == "DeleteInstance" && (i.status == "Stopped" || i.status == "Running" && query.Get("Force") == "true"):
		i.status = "Stopping"
		f.After(12*time.Second, func() { f.remove(i) })
	case action == "RebootInstance" && i.status == "Running":
		i.reboots++
	case action == "StartInstance" && i.status == "Stopped":
		i.status = "Starting"
		f.After(10*time.Second, func() { i.status = "Running" })
	default:
		return rejected{http.StatusForbidden, "IncorrectInstanceStatus"}
	}
	return object{"RequestId": "1"}
}

func (f *fake) onBalancer(action string, query url.Values) any {
	var servers []struct {
		ID string `json:"ServerId"`
	}
	switch {
	case query.Get("LoadBalancerId") != "lb-api":
		return rejected{http.StatusNotFound, "InvalidLoadBalancerId.NotFound"}
	case action == "DescribeLoadBalancerAttribute":
	case json.Unmarshal([]byte(query.Get("BackendServers")), &servers) != nil:
		return rejected{http.StatusBadRequest, "InvalidParameter"}
	case action == "AddBackendServers" && f.instances.Get(servers[0].ID) != nil:
		f.backends = append(f.backends, servers[0].ID)
	case action == "RemoveBackendServers":
		f.backends = slices.DeleteFunc(f.backends, func(id string) bool { return id == servers[0].ID })
	default:
		return rejected{http.StatusBadRequest, "InvalidServerId.NotExist"}
	}
	backends := []object{}
	for _, id := range f.backends {
		backends = append(backends, object{"ServerId": id, "Weight": 100, "Type": "ecs"})
	}
	return object{"BackendServers": object{"BackendServer": backends}}
}

func (f *fake) find(providerID string) *fakeInstance {
	return f.instances.Get(strings.TrimPrefix(providerID, fakeRegion+"."))
}

func (f *fake) backend() cloudtest.Backend {
	const prefix = fakeRegion + "."
	return cloudtest.Backend{
		Account: cloud.Account{
			Region: fakeRegion, Endpoint: f.url, ServiceEndpoints: map[string]string{"vpc": f.url, "slb": f.url, "resourcemanager": f.url},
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
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte { return f.find(id).userData }),
		Reboots:  fakecloud.Locked(f.Cloud, func(id string) int { return f.find(id).reboots }),
		Plant:    fakecloud.Locked(f.Cloud, func(name string) string { return prefix + f.add(name, map[string]string{"team": "a"}).id }),
		Clone:    fakecloud.Locked(f.Cloud, func(id string) string { return prefix + f.add(f.find(id).name, maps.Clone(f.find(id).tags)).id }),
		Stop:     func(id string) { f.Do(func() { f.find(id).status = "Stopped" }) },
		Destroy:  func(id string) { f.Do(func() { f.remove(f.find(id)) }) },
	}
}
