package convert

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	nodePoolKind  = groupKind{karpenterGroup, "NodePool"}
	nodeClaimKind = groupKind{karpenterGroup, "NodeClaim"}
)

const (
	nodePoolLabel     = karpenterGroup + "/nodepool"
	capacityTypeLabel = karpenterGroup + "/capacity-type"
	onDemand          = "on-demand"
	// leastMaximum bounds a pool that has few machines, or none. A NodePool's limits are not in machines.
	leastMaximum = 10
)

var regionOfZone = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)

// requirements are the values that a NodePool lists for each key.
type requirements map[string][]string

// readRequirements leaves to a note what narrows a choice in any other way than by a list.
func readRequirements(f field) requirements {
	listed := requirements{}
	known := []string{
		corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, corev1.LabelArchStable, corev1.LabelOSStable, capacityTypeLabel,
		karpenterAWSGroup + "/instance-family", karpenterAWSGroup + "/instance-size",
	}
	for _, item := range f.list() {
		if key := item.at("key").required(); item.at("operator").text == "In" && slices.Contains(known, key) {
			listed[key], item.at("operator").used = item.at("values").strs(), true
		} else {
			item.drop("the pool's sizes and zones list what it may create, and its node.labels what its Nodes get")
		}
	}
	return listed
}

// claims returns the labels of the pool's NodeClaims.
func (o *object) claims() (all []map[string]string) {
	for _, other := range o.objects {
		if other.groupKind == nodeClaimKind && other.root.at("metadata.labels").entry(nodePoolLabel).text == o.name {
			all = append(all, other.root.at("metadata.labels").strMap(field.raw))
		}
	}
	return all
}

func (o *object) convertNodePool() {
	spec, template, claims := o.root.at("spec"), o.root.at("spec.template.spec"), o.claims()
	listed := readRequirements(template.at("requirements"))
	m := &machine{object: o, target: o.newNamespace()}
	m.Metadata.Labels = map[string]string{nodePoolLabel: o.name}
	m.Spec.Node = v1beta1.NodeSettings{
		Labels:      with(spec.at("template.metadata.labels").strMap(field.str), nodePoolLabel, o.name),
		Annotations: annotations(spec.at("template.metadata.annotations")),
		Taints:      each(template.at("taints"), taint), StartupTaints: each(template.at("startupTaints"), taint),
	}
	m.Spec.Deletion.DrainTimeout = template.at("terminationGracePeriod").duration()
	if systems := listed[corev1.LabelOSStable]; len(systems) > 0 && !slices.Contains(systems, "linux") {
		template.at("requirements").fail(noWindows)
	}
	if slices.Equal(listed[corev1.LabelArchStable], []string{"arm64"}) {
		m.Spec.OS.Architecture = "arm64"
	} else if slices.Contains(listed[corev1.LabelArchStable], "arm64") {
		template.at("requirements").note("a pool has one architecture, and this one amd64; leave arm64 types out of its sizes")
	}
	reference := template.at("nodeClassRef")
	reference.at("group").used = true
	class := o.follow(reference, karpenterAWSGroup)
	if o.failed() {
		return
	}
	m.fromNodeClass(class)

	created := &v1beta1.MachineDeployment{}
	pool := &created.Spec.PoolSpec
	pool.Replicas, pool.Selector = new(int32(0)), &metav1.LabelSelector{MatchLabels: maps.Clone(m.Metadata.Labels)}
	if o.Adopt {
		*pool.Replicas = int32(len(claims))
	}
	m.karpenterChoices(pool, listed, claims, class)
	if age := template.at("expireAfter"); age.text == "Never" {
		age.used = true
	} else if created.Spec.MaxAge = age.duration(); created.Spec.MaxAge != nil {
		created.Spec.Strategy.ReplaceOn = []v1beta1.DriftReason{v1beta1.DriftMaxAge}
	}
	spec.at("disruption").drop("the ClusterAutoscaler's scaleDown and the deployment's strategy take its place")
	pool.Template, created.ObjectMeta = m.finish(), o.metadata(m.target)
	o.addOwn("MachineDeployment", created)

	if fixed := spec.at("replicas").intPtr(); fixed != nil {
		pool.Replicas = fixed
		return
	}
	most := spec.at("limits.nodes").int()
	if most == 0 {
		most = max(leastMaximum, 2*int32(len(claims)))
		spec.at("limits").note("the MachineAutoscaler counts machines, and its maxReplicas is %d; adjust that", most)
		spec.at("limits").used = true
	}
	o.addAutoscaler(metav1.ObjectMeta{Namespace: m.target, Name: o.name}, "MachineDeployment", o.name, 0, most).Spec.Priority = spec.at("weight").int()
}

// karpenterChoices gives the pool the sizes, zones and markets that the NodePool lists, and those that are in use.
func (m *machine) karpenterChoices(pool *v1beta1.PoolSpec, listed requirements, claims []map[string]string, class field) {
	aws, at := m.Spec.Provider.AWS, m.root.at("spec.template.spec.requirements")
	choices := func(key string, values []string) []string {
		for _, claim := range claims {
			if value := claim[key]; value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return values
	}
	types := listed[corev1.LabelInstanceTypeStable]
	for _, family := range listed[karpenterAWSGroup+"/instance-family"] {
		for _, size := range listed[karpenterAWSGroup+"/instance-size"] {
			types = append(types, family+"."+size)
		}
	}
	if len(types) == 0 && len(claims) > 0 {
		at.note("they name no instance types, so the pool's sizes are those in use; add others")
	}
	for _, name := range choices(corev1.LabelInstanceTypeStable, types) {
		aws.InstanceType = cmp.Or(aws.InstanceType, name)
		pool.Sizes = append(pool.Sizes, v1beta1.Size{Name: dnsLabel(name), Provider: v1beta1.ProviderOverrides{AWS: &v1beta1.AWSOverrides{InstanceType: name}}})
	}
	if len(pool.Sizes) == 0 {
		at.fail("is missing the instance types: list them under %s, or add the pool's NodeClaims to the input", corev1.LabelInstanceTypeStable)
	}
	zones := listed[corev1.LabelTopologyZone]
	if len(zones) == 0 {
		zones = slices.Compact(slices.Sorted(slices.Values(each(class.at("status.subnets"), func(f field) string { return f.at("zone").str() }))))
	}
	for _, name := range choices(corev1.LabelTopologyZone, zones) {
		m.cloud.Region = regionOfZone.FindString(name)
		pool.Zones = append(pool.Zones, v1beta1.Zone{Name: name, Provider: v1beta1.ProviderOverrides{AWS: &v1beta1.AWSOverrides{AvailabilityZone: name}}})
	}
	if m.cloud.Region == "" && m.Account == "" {
		at.fail("is missing the zones, which give the region: list them under %s, or give --account", corev1.LabelTopologyZone)
	}
	if markets := listed[capacityTypeLabel]; slices.Contains(markets, "spot") {
		if aws.Market = v1beta1.AWSMarketSpot; slices.Contains(markets, onDemand) {
			pool.Fallbacks = []v1beta1.Fallback{{Name: onDemand, Provider: v1beta1.ProviderOverrides{AWS: &v1beta1.AWSOverrides{Market: v1beta1.AWSMarketOnDemand}}}}
		}
	}
	m.root.note("new Nodes lack Karpenter's labels, but for %s; pods can select by %s and %s", nodePoolLabel, v1beta1.SizeLabel, v1beta1.InterruptibleLabel)
}

func (m *machine) fromNodeClass(class field) {
	config, options := class.at("spec"), class.at("spec.metadataOptions")
	spec := &v1beta1.AWSSpec{
		SecurityGroups:  each(config.at("securityGroupSelectorTerms"), func(f field) v1beta1.AWSResource { return selectorTerm(f, "group-name") }),
		PublicIP:        config.at("associatePublicIPAddress").boolPtr(),
		InstanceProfile: cmp.Or(config.at("instanceProfile").str(), class.at("status.instanceProfile").str()),
		MetadataService: v1beta1.AWSMetadataService{
			Authentication: enum(options.at("httpTokens"), "Required", "Optional"), HopLimit: options.at("httpPutResponseHopLimit").int(),
		},
		Tags: config.at("tags").strMap(field.str),
	}
	m.Spec.Provider.AWS = spec
	options.at("httpEndpoint").dropUnless("enabled", "a machine gets its user data from the metadata service")
	options.at("httpProtocolIPv6").dropUnless("disabled", "the metadata service is reached by IPv4")
	if role := config.at("role"); role.str() != "" && spec.InstanceProfile == "" {
		role.fail("is missing its instance profile: give instanceProfile, or convert the object as the cluster has it")
	} else if role.text != "" {
		role.note("Karpenter deletes the instance profile %s with the EC2NodeClass; give the pool one of its own before that", spec.InstanceProfile)
	}

	terms, resolved := config.at("subnetSelectorTerms"), each(class.at("status.subnets"), func(f field) string { return f.at("id").str() })
	subnets := each(terms, func(f field) v1beta1.AWSResource { return selectorTerm(f, "tag:Name") })
	if len(resolved) == 0 && !slices.ContainsFunc(subnets, func(subnet v1beta1.AWSResource) bool { return subnet.ID == "" }) {
		for _, subnet := range subnets {
			resolved = append(resolved, subnet.ID)
		}
	}
	switch {
	case len(subnets) == 1 && subnets[0].ID == "":
		spec.Subnet = subnets[0]
	case len(resolved) > 0:
		spec.Subnet.Filters = []v1beta1.AWSFilter{{Name: "subnet-id", Values: slices.Sorted(slices.Values(resolved))}}
	default:
		terms.fail("is missing the subnets' IDs: give one term, or convert the object as the cluster has it")
	}

	for i, device := range config.at("blockDeviceMappings").list() {
		ebs, name := device.at("ebs"), device.at("deviceName").str()
		kind := ebs.at("volumeType").str()
		volume := v1beta1.AWSVolume{
			Size: ebs.at("volumeSize").quantity(), Type: kind, IOPS: awsIOPS(ebs.at("iops"), kind), ThroughputMiBps: ebs.at("throughput").int(),
			Encrypted: ebs.at("encrypted").boolPtr(), KMSKey: ebs.at("kmsKeyID").str(),
		}
		if device.at("rootVolume").bool() || (i == 0 && slices.Contains([]string{"/dev/xvda", "/dev/sda1"}, name)) {
			spec.RootVolume = volume
			ebs.at("deleteOnTermination").dropUnless("true", "the root volume is always deleted with its instance")
		} else {
			deleted := ebs.at("deleteOnTermination").boolPtr()
			spec.DataVolumes = append(spec.DataVolumes, v1beta1.AWSDataVolume{DeviceName: name, AWSVolume: volume, Retain: deleted != nil && !*deleted})
		}
	}
	m.step("Add the tag kubernetes.io/cluster/NAME to the pools that come from Karpenter, which set it itself. The cloud-controller-manager needs it.")
	m.nodeClassSystem(class)
	m.cloud.key("aws_access_key_id, aws_secret_access_key", "a new key; or give the account a workloadIdentity, as Karpenter has")
	if !m.failed() {
		config.reportUnused()
	}
}

// selectorTerm reads a term of an ID, a name or tags.
func selectorTerm(f field, nameFilter string) v1beta1.AWSResource {
	resource := v1beta1.AWSResource{ID: f.at("id").str()}
	if name := f.at("name").str(); name != "" {
		resource.Filters = []v1beta1.AWSFilter{{Name: nameFilter, Values: []string{name}}}
	}
	for _, tag := range f.at("tags").entries() {
		resource.Filters = append(resource.Filters, v1beta1.AWSFilter{Name: "tag:" + tag.key, Values: []string{cmp.Or(tag.str(), "*")}})
	}
	return resource
}

func (m *machine) nodeClassSystem(class field) {
	config, os, image := class.at("spec"), &m.Spec.OS, &m.Spec.Provider.AWS.AMI
	family, terms := config.at("amiFamily"), config.at("amiSelectorTerms")
	name := strings.ToLower(family.str())
	for _, term := range terms.list() {
		if alias, _, _ := strings.Cut(term.at("alias").text, "@"); alias != "" {
			name, family = alias, term.at("alias")
		} else if len(terms.list()) == 1 && term.at("ssmParameter").empty() {
			found := selectorTerm(term, "name")
			if *image = (v1beta1.AWSImage{ID: found.ID, Filters: found.Filters}); image.ID == "" {
				image.Owners = []string{cmp.Or(term.at("owner").str(), "self")}
			}
		}
	}
	switch {
	case name == "al2023":
		os.Profile = name
	case strings.HasPrefix(name, "windows"):
		family.fail(noWindows)
	case name == "bottlerocket" || name == "al2":
		family.fail("Remuda lacks this system on this provider: it has no profile for %s; move the pool to AL2023 first", name)
	default:
		family.note("the image is taken to be Ubuntu; set os.profile if it is another system")
	}
	if image.ID == "" && len(image.Filters) == 0 {
		for _, ami := range class.at("status.amis").list() {
			if image.ID == "" && slices.Contains(readArchitectures(ami), cmp.Or(os.Architecture, "amd64")) {
				image.ID = ami.at("id").str()
			}
		}
		if terms.used = true; image.ID != "" {
			terms.note("new machines boot %s, which Karpenter has chosen last; a BootImage keeps a pool's image current", image.ID)
		} else {
			m.bootImage(cmp.Or(os.Profile, v1beta1.ProfileUbuntu))
		}
	}
	config.at("userData").drop("an OperatingSystemProfile has a machine's files and commands")

	kubelet := map[string]json.RawMessage{}
	for _, entry := range config.at("kubelet").entries() {
		switch entry.key {
		case "maxPods", "podsPerCore", "evictionMaxPodGracePeriod", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent":
			kubelet[entry.key] = encode(entry.int())
		case "systemReserved", "kubeReserved", "evictionHard", "evictionSoft", "evictionSoftGracePeriod":
			kubelet[entry.key] = encode(entry.strMap(field.str))
		default:
			entry.drop("set it in os.kubeletConfig")
		}
	}
	if len(kubelet) > 0 {
		os.KubeletConfig.Raw = encode(kubelet)
	}
}

func readArchitectures(ami field) (architectures []string) {
	for _, item := range ami.at("requirements").list() {
		if item.at("key").text == corev1.LabelArchStable {
			architectures = item.at("values").strs()
		}
	}
	return architectures
}

func (o *object) convertNodeClaim() {
	if !o.Adopt {
		o.root.drop("without --adopt, its pool creates new machines")
		return
	}
	labels, status := o.root.at("metadata.labels").strMap(field.raw), o.root.at("status")
	owner := o.find(nodePoolKind, "", cmp.Or(labels[nodePoolLabel], "-"))
	if owner == nil {
		o.root.at("metadata.labels").fail("is missing from the input: add the NodePool %s", labels[nodePoolLabel])
		return
	} else if owner.failed() {
		o.root.used = true
		return
	}
	pool := &owner.created[0].(*v1beta1.MachineDeployment).Spec.PoolSpec
	if architecture := labels[corev1.LabelArchStable]; architecture != "" && architecture != cmp.Or(pool.Template.Spec.OS.Architecture, "amd64") {
		o.root.at("metadata.labels").fail("a pool has one architecture; give the %s machines a NodePool of their own first", architecture)
	}
	at, spot := v1beta1.Placement{Zone: labels[corev1.LabelTopologyZone], Size: dnsLabel(labels[corev1.LabelInstanceTypeStable])}, labels[capacityTypeLabel] == "spot"
	if !spot && len(pool.Fallbacks) > 0 {
		at.Fallback = onDemand
	}
	created := &v1beta1.Machine{ObjectMeta: o.metadata(owner.newNamespace())}
	created.Labels, created.Annotations = maps.Clone(pool.Template.Metadata.Labels), nil
	rollout.Place(created, pool, at)
	if aws := created.Spec.Provider.AWS; spot != (aws.Market == v1beta1.AWSMarketSpot) {
		aws.Market = map[bool]v1beta1.AWSMarket{false: v1beta1.AWSMarketOnDemand, true: v1beta1.AWSMarketSpot}[spot]
	}
	if image := status.at("imageID").str(); image != "" {
		created.Spec.Provider.AWS.AMI, created.Spec.OS.BootImage = v1beta1.AWSImage{ID: image}, ""
	}
	created.Spec.ProviderID, created.Spec.InstanceName = status.at("providerID").str(), status.at("nodeName").str()
	if created.Spec.ProviderID == "" || created.Spec.InstanceName == "" {
		status.at("nodeName").fail("is missing, so the machine has not joined yet; wait for it")
	}
	o.root.at("spec").drop("its pool's template takes its place")
	o.add("Machine", created)
}
