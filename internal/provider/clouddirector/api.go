package clouddirector

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
)

// namespaces are declared by the root of each request.
type namespaces struct {
	Default string `xml:"xmlns,attr"`
	OVF     string `xml:"xmlns:ovf,attr"`
	XSI     string `xml:"xmlns:xsi,attr"`
}

var declared = namespaces{"http://www.vmware.com/vcloud/v1.5", "http://schemas.dmtf.org/ovf/envelope/1", "http://www.w3.org/2001/XMLSchema-instance"}

type reference struct {
	HREF string `xml:"href,attr"`
	ID   string `xml:"id,attr,omitempty"`
}

// pathOf returns the path of an object in a collection. A link's own host may be a public one that the
// account does not use.
func pathOf(collection, href string) string {
	return "/api/" + collection + "/" + url.PathEscape(path.Base(href))
}

func (o *organization) read(ctx context.Context, path string, into any) error {
	content, _, err := o.api.Do(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return err
	}
	if xml.Unmarshal(content, into) != nil {
		return fmt.Errorf("the reply to GET %s is not Cloud Director's", path)
	}
	return nil
}

// change is a request that starts a task.
type change struct {
	// doing names it in errors.
	doing        string
	method, path string
	// media is the last part of the body's content type.
	media string
	body  any
}

// start returns the ID of the change's task, or "" if the VM or its vApp is busy with another.
func (o *organization) start(ctx context.Context, c change) (string, error) {
	var header http.Header
	var body []byte
	if c.body != nil {
		var err error
		if body, err = xml.Marshal(c.body); err != nil {
			return "", err
		}
		header = http.Header{"Content-Type": {"application/vnd.vmware.vcloud." + c.media + "+xml"}}
	}
	content, _, err := o.api.Do(ctx, c.method, c.path, header, body)
	if restapi.IsStatus(err, http.StatusBadRequest) && isBusy(err.Error()) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.doing, restapi.Classify(err, capacityRules))
	}
	var started task
	if xml.Unmarshal(content, &started) != nil || started.HREF == "" {
		return "", fmt.Errorf("%s: the reply is not a task", c.doing)
	}
	return path.Base(started.HREF), nil
}

// record is a row of the query service, with the columns of all the types that are used here.
type record struct {
	HREF        string `xml:"href,attr"`
	Name        string `xml:"name,attr"`
	Description string `xml:"description,attr"`
	Container   string `xml:"containerName,attr"`
	VDC         string `xml:"vdc,attr"`
	VDCName     string `xml:"vdcName,attr"`
	Status      string `xml:"status,attr"`
	Busy        bool   `xml:"isBusy,attr"`
	Deleted     bool   `xml:"isDeleted,attr"`
	Address     string `xml:"ipAddress,attr"`
	CPUs        int64  `xml:"numberOfCpus,attr"`
	MemoryMB    int64  `xml:"memoryMB,attr"`
}

// equal is a condition of a query.
func equal(column, value string) string {
	return column + "==" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// query returns the records that meet all the conditions.
func (o *organization) query(ctx context.Context, kind string, conditions ...string) ([]record, error) {
	return restapi.AllPages(func(r record) string { return r.HREF }, func(number int) (restapi.Page[record], error) {
		var reply struct {
			XMLName  xml.Name   `xml:"QueryResultRecords"`
			Total    int        `xml:"total,attr"`
			PageSize int        `xml:"pageSize,attr"`
			Links    []struct{} `xml:"Link"`
			Records  []record   `xml:",any"`
		}
		err := o.read(ctx, fmt.Sprintf("/api/query?type=%s&format=records&sortAsc=name&pageSize=128&page=%d&filterEncoded=true&filter=%s",
			kind, number, strings.Join(conditions, ";")), &reply)
		if err != nil {
			return restapi.Page[record]{}, fmt.Errorf("querying the type %s: %w", kind, err)
		}
		return restapi.Page[record]{Items: reply.Records, Total: reply.Total, More: number*max(1, reply.PageSize) < reply.Total}, nil
	})
}
