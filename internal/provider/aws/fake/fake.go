// Package fake is a stateful fake of EC2, Elastic Load Balancing and STS. It has what moto lacks:
// it checks signatures, honours client tokens, starts and terminates late, has eventually consistent reads, and pages.
package fake

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/time/rate"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// What the fake accepts, and what it has from the start.
const (
	Region        = "eu-west-1"
	AccessKeyID   = "AKIAFAKE"
	SecretKey     = "right-secret-key"
	Role          = "arn:aws:iam::123456789012:role/remuda"
	ExternalID    = "agreed-external-id"
	IdentityToken = "service-account-token"
	Image         = "ami-0000000000000002"

	sessionKeyID = "ASIAFAKE"
	readLag      = 15 * time.Second
)

// Cloud is one region of one account.
type Cloud struct {
	*fakecloud.Cloud
	URL string
	// DieAtLaunch is the state reason with which new instances are terminated instead of starting.
	DieAtLaunch string
	// Denied are the actions that the credential may not call.
	Denied map[string]bool
	// NotOfferedIn is a zone that offers no instance type.
	NotOfferedIn string
	// LimitLaunches turns on the bucket of RunInstances, and ThrottledLaunches counts the calls that found it empty.
	LimitLaunches     bool
	ThrottledLaunches int
	// FullPages has DescribeInstances fill its pages up to MaxResults, as EC2 usually does.
	FullPages bool
	// LastLaunch is the last RunInstances request.
	LastLaunch url.Values
	// Forwarding contains the IDs of the instances without a source/destination check.
	Forwarding []string

	instances *fakecloud.Table[instance]
	volumes   *fakecloud.Table[volume]
	spot      *fakecloud.Table[spotRequest]
	launches  map[string]launch
	bucket    *rate.Limiter
	// targets maps each load balancer and target group to the IDs or addresses in it.
	targets map[string]map[string]bool
}

// Start serves a new fake until the test ends.
func Start(t testing.TB) *Cloud {
	base := fakecloud.New()
	c := &Cloud{
		Cloud: base, launches: map[string]launch{},
		// https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html
		bucket:    rate.NewLimiter(2, 5),
		instances: fakecloud.NewTable[instance](base, readLag),
		volumes:   fakecloud.NewTable[volume](base, 0),
		spot:      fakecloud.NewTable[spotRequest](base, 0),
		targets:   map[string]map[string]bool{"classic": {}, "by-id": {}, "by-ip": {}},
	}
	server := httptest.NewServer(base.Serve(http.HandlerFunc(c.serve), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Del("Retry-After")
		(&failure{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}).write(w, true)
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Account returns an account that reaches the fake with a key pair.
func (c *Cloud) Account() cloud.Account {
	return cloud.Account{
		Region: Region, Endpoint: c.URL, ServiceEndpoints: map[string]string{"sts": c.URL, "elasticloadbalancing": c.URL},
		Secret: map[string][]byte{"aws_access_key_id": []byte(AccessKeyID), "aws_secret_access_key": []byte(SecretKey)},
	}
}

type failure struct {
	status        int
	code, message string
}

func bad(code, format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func (f *failure) write(w http.ResponseWriter, ec2 bool) {
	root, body := "ErrorResponse", any(struct {
		Code    string `xml:"Error>Code"`
		Message string `xml:"Error>Message"`
	}{f.code, f.message})
	if ec2 {
		root, body = "Response", struct {
			Code    string `xml:"Errors>Error>Code"`
			Message string `xml:"Errors>Error>Message"`
		}{f.code, f.message}
	}
	w.WriteHeader(f.status)
	_ = xml.NewEncoder(w).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}})
}

type action func(url.Values) (any, *failure)

func (c *Cloud) actions() map[string]action {
	return map[string]action{
		"RunInstances": c.runInstances, "DescribeInstances": c.describeInstances, "CreateTags": c.changeTags, "DeleteTags": c.changeTags, "GetConsoleOutput": c.consoleOutput,
		"TerminateInstances": c.onInstance(c.terminate), "RebootInstances": c.onInstance(c.reboot), "StartInstances": c.onInstance(c.start),
		"ModifyInstanceAttribute":      c.modifyInstanceAttribute,
		"DescribeSpotInstanceRequests": c.describeSpotRequests, "CancelSpotInstanceRequests": c.cancelSpotRequest,
		"DescribeImages": describeImages, "DescribeSubnets": describeSubnets,
		"DescribeSecurityGroups": describeSecurityGroups, "DescribeInstanceTypes": describeInstanceTypes,
		"DescribeLoadBalancers": describeLoadBalancers, "DescribeTargetGroups": describeTargetGroups,
		"RegisterTargets": c.setTarget(true), "DeregisterTargets": c.setTarget(false),
		"RegisterInstancesWithLoadBalancer": c.setClassicMember(true), "DeregisterInstancesFromLoadBalancer": c.setClassicMember(false),
		"AssumeRole": c.assumeRole, "AssumeRoleWithWebIdentity": c.assumeRole,
	}
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	name, ec2 := form.Get("Action"), form.Get("Version") == "2016-11-15"

	var result any
	run, failed := c.actions()[name], c.authenticate(r, body, name, ec2)
	switch {
	case failed != nil:
	case run == nil:
		failed = bad("InvalidAction", "The action %s is not valid for this web service.", name)
	case c.Denied[name]:
		failed = &failure{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	case form.Get("DryRun") == "true":
		// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_RunInstances.html
		failed = &failure{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
	default:
		result, failed = run(form)
	}
	if failed != nil {
		failed.write(w, ec2)
		return
	}
	// EC2 puts the result in the root element, and the other services in one below it.
	encoder, root := xml.NewEncoder(w), xml.StartElement{Name: xml.Name{Local: name + "Response"}}
	if result = cmp.Or(result, any(struct{}{})); ec2 {
		_ = encoder.EncodeElement(result, root)
		return
	}
	_ = encoder.EncodeToken(root)
	_ = encoder.EncodeElement(result, xml.StartElement{Name: xml.Name{Local: name + "Result"}})
	_ = encoder.EncodeToken(root.End())
	_ = encoder.Close()
}

var authorization = regexp.MustCompile(`Credential=(\w+)/\d+/[^/]+/(\w+)/aws4_request, SignedHeaders=([^,]+),`)

func (c *Cloud) authenticate(r *http.Request, body []byte, action string, ec2 bool) *failure {
	if action == "AssumeRoleWithWebIdentity" {
		return nil
	}
	reject := func(code, message string) *failure {
		if ec2 {
			return &failure{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
		}
		return &failure{http.StatusForbidden, code, message}
	}
	claim, session := authorization.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Security-Token")
	if claim == nil || (claim[1] != AccessKeyID && (claim[1] != sessionKeyID || !c.LoggedIn(session))) {
		return reject("InvalidClientTokenId", "The security token included in the request is invalid.")
	}
	signed := &http.Request{Method: r.Method, URL: r.URL, Host: r.Host, ContentLength: r.ContentLength, Header: http.Header{}}
	for name := range strings.SplitSeq(claim[3], ";") {
		if name != "host" && name != "content-length" {
			signed.Header.Set(name, r.Header.Get(name))
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	hash, key := sha256.Sum256(body), aws.Credentials{AccessKeyID: claim[1], SecretAccessKey: SecretKey, SessionToken: session}
	err := v4.NewSigner().SignHTTP(r.Context(), key, signed, hex.EncodeToString(hash[:]), claim[2], Region, at)
	if err != nil || signed.Header.Get("Authorization") != r.Header.Get("Authorization") {
		return reject("SignatureDoesNotMatch", "The request signature does not match.\n\nThe Canonical String should have been\n"+session)
	}
	return nil
}

func (c *Cloud) assumeRole(form url.Values) (any, *failure) {
	if form.Has("WebIdentityToken") && form.Get("WebIdentityToken") != IdentityToken {
		return nil, bad("InvalidIdentityToken", "Incorrect token audience")
	}
	if form.Get("RoleArn") != Role || (!form.Has("WebIdentityToken") && form.Get("ExternalId") != ExternalID) {
		return nil, &failure{http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:AssumeRole"}
	}
	return struct {
		KeyID      string    `xml:"Credentials>AccessKeyId"`
		Secret     string    `xml:"Credentials>SecretAccessKey"`
		Token      string    `xml:"Credentials>SessionToken"`
		Expiration time.Time `xml:"Credentials>Expiration"`
	}{sessionKeyID, SecretKey, c.Login(), time.Now().Add(time.Hour).UTC()}, nil
}
