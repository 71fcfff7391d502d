// Package fake is a stateful fake of OpenNebula's XML-RPC API.
package fake

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	password = "one<&>password"
	images   = `<IMAGE_POOL>
<IMAGE><ID>1</ID><NAME>ubuntu</NAME><PERSISTENT>0</PERSISTENT><DATASTORE_ID>1</DATASTORE_ID><DATASTORE>default</DATASTORE></IMAGE>
<IMAGE><ID>2</ID><NAME>ubuntu</NAME><PERSISTENT>0</PERSISTENT><DATASTORE_ID>100</DATASTORE_ID><DATASTORE>ceph</DATASTORE></IMAGE>
<IMAGE><ID>3</ID><NAME>golden</NAME><PERSISTENT>1</PERSISTENT><DATASTORE_ID>100</DATASTORE_ID><DATASTORE>ceph</DATASTORE></IMAGE></IMAGE_POOL>`
	networks = `<VNET_POOL><VNET><ID>0</ID><NAME>nodes</NAME></VNET><VNET><ID>7</ID><NAME>storage</NAME></VNET></VNET_POOL>`
)

// element is any XML, so that the fake shares no type with the provider.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// flatten returns the text of each leaf by its path, such as DISK/SIZE. It joins repeats with commas.
func (e element) flatten(prefix string, into map[string]string) map[string]string {
	for _, child := range e.Children {
		path := prefix + child.XMLName.Local
		if len(child.Children) > 0 {
			child.flatten(path+"/", into)
		} else {
			into[path] = strings.TrimPrefix(into[path]+","+child.Text, ",")
		}
	}
	return into
}

type VM struct {
	id, state, LCM, reboots int
	Attributes              map[string]string
}

// Fake is an oned.
type Fake struct {
	*fakecloud.Cloud
	url string
	vms *fakecloud.Table[VM]
	// Age is how old VMs say they are, and fault is why they fail to boot.
	Age   time.Duration
	Fault string
	// Extended counts the VMs that were listed in full.
	Extended int
}

func New(t *testing.T) *Fake {
	f := &Fake{Cloud: fakecloud.New(), Age: time.Hour}
	f.vms = fakecloud.NewTable[VM](f.Cloud, 0)
	api := httptest.NewServer(f.Serve(f, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	t.Cleanup(api.Close)
	f.url = api.URL + "/RPC2"
	return f
}

var signatures = map[string]string{
	"one.vmpool.info": "string i4 i4 i4 i4", "one.vmpool.infoextended": "string i4 i4 i4 i4",
	"one.imagepool.info": "string i4 i4 i4", "one.vnpool.info": "string i4 i4 i4",
	"one.vm.allocate": "string string boolean", "one.vm.info": "string i4", "one.vm.action": "string string i4", "one.vm.update": "string i4 string i4",
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Method string    `xml:"methodName"`
		Values []element `xml:"params>param>value"`
	}
	err := xml.NewDecoder(r.Body).Decode(&call)
	var types, arguments []string
	for _, value := range call.Values {
		for _, typed := range value.Children {
			types, arguments = append(types, typed.XMLName.Local), append(arguments, typed.Text)
		}
	}
	if err != nil || r.URL.Path != "/RPC2" || strings.Join(types, " ") != signatures[call.Method] {
		_, _ = fmt.Fprint(w, `<methodResponse><fault><value><struct><member><name>faultCode</name><value><i4>-501</i4></value></member></struct></value></fault></methodResponse>`)
		return
	}
	result, code := "User couldn't be authenticated, aborting call.", 0x0100
	if arguments[0] == "remuda:"+password {
		result, code = f.run(call.Method, arguments[1:])
	}
	succeeded, returned := 1, "<string>"+html.EscapeString(result)+"</string>"
	if _, err := strconv.Atoi(result); err == nil {
		returned = "<i4>" + result + "</i4>"
	} else if code != 0 {
		succeeded, returned = 0, "<string>["+call.Method+"] "+html.EscapeString(result)+"</string>"
	}
	_, _ = fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><methodResponse><params><param><value><array><data>
<value><boolean>%d</boolean></value><value>%s</value><value><i4>%d</i4></value></data></array></value></param></params></methodResponse>`, succeeded, returned, code)
}

func (f *Fake) run(method string, arguments []string) (result string, code int) {
	switch method {
	case "one.imagepool.info":
		return images, 0
	case "one.vnpool.info":
		return networks, 0
	case "one.vmpool.info", "one.vmpool.infoextended":
		return f.pool(arguments, method == "one.vmpool.infoextended"), 0
	case "one.vm.allocate":
		return f.allocate(arguments[0])
	case "one.vm.action":
		slices.Reverse(arguments)
	}
	vm := f.vms.Get(arguments[0])
	switch {
	case vm == nil:
		return "Error getting virtual machine [" + arguments[0] + "].", 0x0400
	case method == "one.vm.info":
		return f.render(vm, true), 0
	case method == "one.vm.update":
		if arguments[2] != "1" {
			clear(vm.Attributes)
		}
		maps.Copy(vm.Attributes, parse(arguments[1]))
	case !f.act(vm, arguments[1]):
		return "This action is not available for the VM's state", 0x0800
	}
	return arguments[0], 0
}

func parse(document string) map[string]string {
	var root element
	if xml.Unmarshal([]byte(document), &root) != nil {
		return nil
	}
	return root.flatten("", map[string]string{})
}

// pool lists the newest first, as oned does by default.
func (f *Fake) pool(arguments []string, extended bool) string {
	first, _ := strconv.Atoi(arguments[1])
	last, _ := strconv.Atoi(arguments[2])
	var pool strings.Builder
	for _, vm := range slices.Backward(f.vms.All(func(vm *VM) bool { return vm.state != 6 && vm.id >= first && (last == -1 || vm.id <= last) })) {
		if pool.WriteString(f.render(vm, extended)); extended {
			f.Extended++
		}
	}
	return "<VM_POOL>" + pool.String() + "</VM_POOL>"
}

func (f *Fake) render(vm *VM, extended bool) string {
	var user strings.Builder
	for key, value := range vm.Attributes {
		if extended && !strings.Contains(key, "/") {
			fmt.Fprintf(&user, "<%s><![CDATA[%s]]></%[1]s>", key, value)
		}
	}
	return fmt.Sprintf(`<VM><ID>%d</ID><NAME>%s</NAME><STATE>%d</STATE><LCM_STATE>%d</LCM_STATE><STIME>%d</STIME>
<TEMPLATE><NIC><IP>192.0.2.%d</IP></NIC><NIC><IP6_GLOBAL>2001:db8::1</IP6_GLOBAL></NIC></TEMPLATE><USER_TEMPLATE>%s</USER_TEMPLATE></VM>`,
		vm.id, vm.Attributes["NAME"], vm.state, vm.LCM, time.Now().Add(-f.Age).Unix(), vm.id%250+1, &user)
}

func (f *Fake) add(attributes map[string]string, state, lcm int) *VM {
	id := f.Serial() - 1
	return f.vms.Add(strconv.Itoa(id), &VM{id: id, state: state, LCM: lcm, Attributes: attributes})
}

func (f *Fake) allocate(document string) (string, int) {
	attributes := parse(document)
	switch {
	case attributes["CPU"] == "" || attributes["MEMORY"] == "":
		return "Error allocating a new virtual machine. CPU and MEMORY must be positive.", 0x4000
	case f.OverQuota:
		return "User [2] : user [2] limit of 4 reached for VMS quota in VM.", 0x0200
	case strings.HasPrefix(f.Fault, "Error parsing"):
		return f.Fault + " USER_DATA=" + attributes["CONTEXT/USER_DATA"], 0x4000
	}
	vm := f.add(attributes, 1, 0)
	f.After(15*time.Second, func() { f.schedule(vm) })
	return strconv.Itoa(vm.id), 0
}

func (f *Fake) schedule(vm *VM) {
	switch {
	case vm.state != 1:
	case f.Full:
		vm.Attributes["SCHED_MESSAGE"] = "No host with enough capacity to deploy the VM"
		f.After(15*time.Second, func() { f.schedule(vm) })
	default:
		vm.state, vm.LCM = 3, 1
		f.After(20*time.Second, func() {
			if vm.LCM = 3; f.Fault != "" {
				vm.LCM, vm.Attributes["ERROR"] = 36, f.Fault
			}
		})
	}
}

func (f *Fake) act(vm *VM, action string) bool {
	switch running := vm.state == 3 && vm.LCM == 3; {
	case action == "reboot-hard" && running:
		vm.reboots++
	case action == "resume" && vm.state == 8:
		vm.state, vm.LCM = 3, 20
		f.After(10*time.Second, func() { vm.LCM = 3 })
	case action == "terminate-hard" && vm.state == 1:
		vm.state = 6
	case action == "terminate-hard" && (running || vm.state == 8 || vm.LCM == 36):
		vm.state, vm.LCM = 3, 11
		f.After(10*time.Second, func() { vm.state, vm.LCM = 6, 0 })
	default:
		return false
	}
	return true
}

func (f *Fake) VM(providerID string) *VM {
	return f.vms.Get(strings.TrimPrefix(providerID, "one://"))
}

func (f *Fake) Backend(t *testing.T, config string) cloudtest.Backend {
	plant := func(attributes map[string]string) string { return fmt.Sprint("one://", f.add(attributes, 3, 3).id) }
	return cloudtest.Backend{
		Account:     cloud.Account{Endpoint: f.url, Secret: fakecloud.Secret("username", "remuda", "password", password)},
		Config:      providertest.Config(t, config),
		BadConfig:   providertest.Config(t, strings.Replace(config, "ubuntu", "missing", 1)),
		WrongSecret: fakecloud.Secret("username", "remuda", "password", "wrong-password"),
		Secrets:     []string{password, "wrong-password"},
		Environment: map[string]string{"ONE_USERNAME": "remuda", "ONE_PASSWORD": password},
		Advance:     f.Advance, SetFull: f.SetFull, SetOverQuota: f.SetOverQuota,
		Instances: func() (ids []string) {
			f.Do(func() {
				for _, vm := range f.vms.All(func(vm *VM) bool { return vm.state != 6 }) {
					ids = append(ids, fmt.Sprint("one://", vm.id))
				}
			})
			return ids
		},
		UserData: fakecloud.Locked(f.Cloud, func(id string) []byte {
			data := []byte(f.VM(id).Attributes["CONTEXT/USER_DATA"])
			if f.VM(id).Attributes["CONTEXT/USERDATA_ENCODING"] == "base64" {
				data, _ = base64.StdEncoding.DecodeString(string(data))
			}
			return data
		}),
		Reboots: fakecloud.Locked(f.Cloud, func(id string) int { return f.VM(id).reboots }),
		Plant:   fakecloud.Locked(f.Cloud, func(name string) string { return plant(map[string]string{"NAME": name, "LABELS": "theirs"}) }),
		Clone:   fakecloud.Locked(f.Cloud, func(id string) string { return plant(maps.Clone(f.VM(id).Attributes)) }),
		Stop:    func(id string) { f.Do(func() { f.VM(id).state, f.VM(id).LCM = 8, 0 }) },
		Destroy: func(id string) { f.Do(func() { f.VM(id).state = 6 }) },
	}
}
