package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// loginPause keeps a rejected password under the default lockout, which is five failures in three minutes.
const loginPause = time.Minute

// session is an account's two logins. Each is renewed when a call finds it expired, which needs
// neither a probe nor the privilege to validate sessions.
type session struct {
	client               *vim25.Client
	rest                 *rest.Client
	soapLogin, restLogin login
}

func connect(ctx context.Context, account cloud.Account) (*session, error) {
	if err := account.Require("username", "password"); err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(account.Endpoint)
	if err != nil || endpoint.Host == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's endpoint must be vCenter's URL, such as https://vcenter.example.com")
	}
	if strings.Trim(endpoint.Path, "/") == "" {
		endpoint.Path = vim25.Path
	}
	transport := soap.NewClient(endpoint, false)
	useAccount(&transport.Client, account)
	s := &session{}
	if s.client, err = vim25.NewClient(ctx, transport); err != nil {
		return nil, fmt.Errorf("reaching vCenter: %w", err)
	}
	if content := s.client.ServiceContent; slices.Contains([]*moref{content.SessionManager, content.SearchIndex, content.TaskManager, content.ViewManager}, nil) {
		return nil, errors.New("the endpoint lacks services that a vCenter has")
	}
	s.client.RoundTripper = s
	s.rest = rest.NewClient(s.client)
	useAccount(&s.rest.Client.Client, account)

	username, password := account.Credential("username"), account.Credential("password")
	s.soapLogin.perform = func(ctx context.Context) error {
		_, err := methods.Login(ctx, transport, &types.Login{This: *s.client.ServiceContent.SessionManager, UserName: username, Password: password, Locale: "en_US"})
		return err
	}
	s.restLogin.perform = func(ctx context.Context) error {
		s.rest.SessionID("")
		return s.rest.Login(ctx, url.UserPassword(username, password))
	}
	return s, s.soapLogin.renew(ctx, 0)
}

// useAccount makes an SDK's client the account's in all but its cookies.
func useAccount(client *http.Client, account cloud.Account) {
	client.Transport = statusErrors{account.HTTP.Transport}
	client.Timeout, client.CheckRedirect = account.HTTP.Timeout, account.HTTP.CheckRedirect
}

// RoundTrip implements soap.RoundTripper.
func (s *session) RoundTrip(ctx context.Context, request, reply soap.HasFault) error {
	return s.soapLogin.do(ctx, isNotAuthenticated, func() error {
		reflect.ValueOf(reply).Elem().SetZero()
		if err := s.client.Client.RoundTrip(ctx, request, reply); err != nil {
			return err
		}
		// govmomi's methods would panic.
		if reflect.ValueOf(reply).Elem().IsZero() {
			return errors.New("vCenter's reply has no result")
		}
		return expiryIn(reply)
	})
}

func isNotAuthenticated(err error) bool { return fault.Is(err, &types.NotAuthenticated{}) }

// expiryIn finds the fault that a property read gives for each property, in place of failing.
func expiryIn(reply soap.HasFault) error {
	var objects []types.ObjectContent
	switch body := reply.(type) {
	case *methods.RetrievePropertiesBody:
		if body.Res != nil {
			objects = body.Res.Returnval
		}
	case *methods.RetrievePropertiesExBody:
		if body.Res != nil && body.Res.Returnval != nil {
			objects = body.Res.Returnval.Objects
		}
	}
	for _, object := range objects {
		for _, missing := range object.MissingSet {
			if expired, ok := missing.Fault.Fault.(*types.NotAuthenticated); ok {
				return soap.WrapVimFault(expired)
			}
		}
	}
	return nil
}

// withREST makes a call to the REST API. Most accounts never do, and so never log in to it.
func (s *session) withREST(ctx context.Context, call func() error) error {
	if err := s.restLogin.renew(ctx, 0); err != nil {
		return err
	}
	return s.restLogin.do(ctx, func(err error) bool { return hasStatus(err, http.StatusUnauthorized) }, call)
}

// Close implements cloud.Closer.
func (s *session) Close(ctx context.Context) error {
	s.soapLogin.end()
	s.restLogin.end()
	var restErr error
	if s.restLogin.count.Load() > 0 {
		if restErr = s.rest.Logout(ctx); hasStatus(restErr, http.StatusUnauthorized) {
			restErr = nil
		}
	}
	_, err := methods.Logout(ctx, s.client.Client, &types.Logout{This: *s.client.ServiceContent.SessionManager})
	if isNotAuthenticated(err) {
		err = nil
	}
	return errors.Join(restErr, err)
}

// login lets any number of calls that find a session expired share one new one.
type login struct {
	perform func(context.Context) error
	count   atomic.Int64

	mu         sync.Mutex
	ended      bool
	rejection  error
	rejectedAt time.Time
}

func (l *login) do(ctx context.Context, expired func(error) bool, call func() error) error {
	count := l.count.Load()
	err := call()
	if err == nil || !expired(err) {
		return err
	}
	if err := l.renew(ctx, count); err != nil {
		return err
	}
	return call()
}

// renew logs in, unless that has happened more than count times by now.
func (l *login) renew(ctx context.Context, count int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended:
		return errors.New("the connection to vCenter is closed")
	case l.count.Load() > count:
		return nil
	case time.Since(l.rejectedAt) < loginPause:
		return l.rejection
	}
	if err := l.perform(ctx); err != nil {
		err = classify(fmt.Errorf("logging in to vCenter: %w", err))
		if cloud.KindOf(err) == cloud.Unauthorized {
			l.rejection, l.rejectedAt = err, time.Now()
		}
		return err
	}
	l.count.Add(1)
	return nil
}

func (l *login) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}
