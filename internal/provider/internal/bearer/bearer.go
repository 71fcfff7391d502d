// Package bearer signs in to clouds that trade a credential for a short-lived token: Azure, Google
// and IBM. Unlike their SDKs' helpers it reads nothing from the environment, signs in again when a
// token is revoked early, and keeps the kinds of errors.
package bearer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Token is an access token.
type Token struct {
	Value    string
	Lifetime time.Duration
}

// Login gets a new token.
type Login func(context.Context) (Token, error)

// Session keeps the current token of one credential.
type Session struct {
	login Login
	// turn is a lock that a cancelled call can stop waiting for.
	turn    chan struct{}
	token   string
	renewAt time.Time
}

// NewSession returns a session that signs in when it first needs to.
func NewSession(login Login) *Session { return &Session{login: login, turn: make(chan struct{}, 1)} }

// Token returns a token that has a while to live.
func (s *Session) Token(ctx context.Context) (string, error) { return s.tokenOtherThan(ctx, "") }

// tokenOtherThan signs in once, however many calls were rejected with the same token.
func (s *Session) tokenOtherThan(ctx context.Context, rejected string) (string, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if s.token == rejected || !time.Now().Before(s.renewAt) {
		token, err := s.login(ctx)
		if err != nil {
			return "", fmt.Errorf("signing in: %w", err)
		}
		s.token, s.renewAt = token.Value, time.Now().Add(token.Lifetime*9/10)
	}
	return s.token, nil
}

// Client returns a copy of base that sends the token to the given endpoints. It does not call any
// other, to which a redirect or a link to a next page might lead.
func (s *Session) Client(base *http.Client, endpoints ...string) *http.Client {
	signed := &transport{session: s, base: cmp.Or(base.Transport, http.DefaultTransport), origins: map[string]bool{}}
	for _, endpoint := range endpoints {
		if parsed, err := url.Parse(endpoint); err == nil {
			signed.origins[origin(parsed)] = true
		}
	}
	client := *base
	client.Transport = signed
	return &client
}

func origin(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Scheme+"://"+u.Host), ":443")
}

type transport struct {
	session *Session
	base    http.RoundTripper
	origins map[string]bool
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer func() { _ = request.Body.Close() }()
	}
	if !t.origins[origin(request.URL)] {
		return nil, fmt.Errorf("%s is not one of the account's endpoints", origin(request.URL))
	}
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	for rejected := ""; ; {
		token, err := t.session.tokenOtherThan(request.Context(), rejected)
		if err != nil {
			return nil, err
		}
		signed := request.Clone(request.Context())
		signed.Header.Set("Authorization", "Bearer "+token)
		if signed.Body = http.NoBody; len(body) > 0 {
			signed.Body = io.NopCloser(bytes.NewReader(body))
		}
		response, err := t.base.RoundTrip(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized || rejected != "" {
			return response, err
		}
		_ = response.Body.Close()
		rejected = token
	}
}

// Exchange posts a grant to an OAuth 2 token endpoint.
func Exchange(ctx context.Context, client *http.Client, endpoint string, grant url.Values) (Token, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(grant.Encode()))
	if err != nil {
		return Token{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	// A redirect would carry the credential to another place.
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := direct.Do(request)
	if err != nil {
		return Token{}, err
	}
	defer func() { _ = response.Body.Close() }()

	var reply struct {
		AccessToken string `json:"access_token"`
		// ExpiresIn is a string at Microsoft's older endpoints.
		ExpiresIn   json.Number `json:"expires_in"`
		Error       string      `json:"error"`
		Description string      `json:"error_description"`
		// IBM has its own names for the two above.
		ErrorCode    string `json:"errorCode"`
		ErrorMessage string `json:"errorMessage"`
	}
	// What does not decode has no token, which is reported below without the body.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply)
	if response.StatusCode == http.StatusOK && reply.AccessToken != "" {
		seconds, _ := reply.ExpiresIn.Int64()
		return Token{reply.AccessToken, cmp.Or(time.Duration(seconds)*time.Second, 5*time.Minute)}, nil
	}
	// Microsoft appends trace IDs and the time, which would make each repeat of the error look new.
	reason, _, _ := strings.Cut(cmp.Or(reply.Description, reply.ErrorMessage, "no token in the reply"), "Trace ID")
	err = fmt.Errorf("%s: %s", cmp.Or(reply.Error, reply.ErrorCode, fmt.Sprint("HTTP ", response.StatusCode)), strings.TrimSpace(reason))
	if response.StatusCode == http.StatusBadRequest {
		return Token{}, &cloud.Error{Kind: cloud.Unauthorized, Err: err}
	}
	return Token{}, cloud.FromHTTP(response.StatusCode, response.Header, err)
}
