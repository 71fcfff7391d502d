package opennebula

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// OpenNebula's error codes.
const (
	codeAuthentication = 0x0100
	codeAuthorization  = 0x0200
	codeNoExists       = 0x0400
	codeWrongState     = 0x0800
)

// value is an XML-RPC value, of the types that OpenNebula uses.
type value struct {
	String  *string `xml:"string"`
	Int     *int    `xml:"i4"`
	Boolean *int    `xml:"boolean"`
	Array   *array  `xml:"array"`
}

type array struct {
	Values []value `xml:"data>value"`
}

type param struct {
	Value value `xml:"value"`
}

type methodCall struct {
	XMLName xml.Name `xml:"methodCall"`
	Method  string   `xml:"methodName"`
	Params  []param  `xml:"params>param"`
}

type methodResponse struct {
	XMLName xml.Name `xml:"methodResponse"`
	// Result is whether the call succeeded, what it returns or why it failed, and the error code.
	Result []value `xml:"params>param>value>array>data>value"`
}

func text(s string) value { return value{String: &s} }
func number(n int) value  { return value{Int: &n} }

// failure is a call that OpenNebula rejected, which it says in an HTTP 200.
type failure struct {
	code    int
	message string
}

func (f *failure) Error() string { return f.message }

func hasCode(err error, code int) bool {
	rejected, ok := errors.AsType[*failure](err)
	return ok && rejected.code == code
}

func typed(code int, message string) error {
	kind := cloud.Transient
	switch {
	case code == codeAuthorization && restapi.ContainsAny(message, "quota"): // OpenNebula/one, src/um/Quota.cc
		kind = cloud.Quota
	case code == codeAuthentication, code == codeAuthorization:
		kind = cloud.Unauthorized
	case restapi.ContainsAny(message, "cannot get ip/mac lease"): // OpenNebula/one#4063
		kind = cloud.NoCapacity
	}
	return &cloud.Error{Kind: kind, Err: &failure{code, restapi.Redact(message)}}
}

// call returns a method's result, a string or a number, as text.
func (o *one) call(ctx context.Context, method string, arguments ...value) (string, error) {
	request := methodCall{Method: method, Params: []param{{text(o.session)}}}
	for _, argument := range arguments {
		request.Params = append(request.Params, param{argument})
	}
	body, err := xml.Marshal(request)
	if err != nil {
		return "", err
	}
	content, _, err := o.api.Do(ctx, http.MethodPost, "", http.Header{"Content-Type": {"text/xml"}}, append([]byte(xml.Header), body...))
	if err != nil {
		return "", fmt.Errorf("%s: %w", method, err)
	}
	var response methodResponse
	if xml.Unmarshal(content, &response) != nil || len(response.Result) < 3 || response.Result[0].Boolean == nil || response.Result[2].Int == nil {
		return "", fmt.Errorf("%s: the reply is not a result of OpenNebula's XML-RPC API, whose endpoint usually ends in :2633/RPC2", method)
	}
	var result string
	if returned := response.Result[1]; returned.Int != nil {
		result = strconv.Itoa(*returned.Int)
	} else if returned.String != nil {
		result = *returned.String
	}
	if *response.Result[0].Boolean == 0 {
		return "", typed(*response.Result[2].Int, result)
	}
	return result, nil
}

// read calls a method that returns an XML document.
func (o *one) read(ctx context.Context, into any, method string, arguments ...value) error {
	document, err := o.call(ctx, method, arguments...)
	if err != nil {
		return err
	}
	if err := xml.Unmarshal([]byte(document), into); err != nil {
		return fmt.Errorf("%s: reading the result: %w", method, err)
	}
	return nil
}
