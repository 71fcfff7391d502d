package aws

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"gopkg.in/ini.v1"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// The keys of the account's Secret. All but the last may also be in that file.
const (
	keyAccessKeyID  = "aws_access_key_id"
	keySecretKey    = "aws_secret_access_key"
	keySessionToken = "aws_session_token"
	keyRoleARN      = "role_arn"
	keyExternalID   = "external_id"
	keyFile         = "credentials"
)

const sessionName = "remuda"

// credentialsOf starts from a key pair or the workload identity, and then assumes the Secret's role, if any.
func credentialsOf(account cloud.Account) (aws.CredentialsProvider, error) {
	account, err := withCredentialsFile(account)
	if err != nil {
		return nil, err
	}
	tokenService := func(signer aws.CredentialsProvider) *sts.Client {
		return sts.NewFromConfig(configFor(account, account.ServiceEndpoints["sts"], signer))
	}

	var signer aws.CredentialsProvider
	if identity := account.WorkloadIdentity; identity != nil {
		if identity.Principal == "" {
			return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs a role's ARN in spec.workloadIdentity.principal")
		}
		anonymous := tokenService(aws.AnonymousCredentials{})
		signer = renewing(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			token, err := account.IdentityToken(ctx, cmp.Or(identity.Audience, "sts.amazonaws.com"))
			if err != nil {
				return aws.Credentials{}, err
			}
			return stscreds.NewWebIdentityRoleProvider(anonymous, identity.Principal, identityToken(token),
				func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = sessionName }).Retrieve(ctx)
		}))
	} else {
		if err := account.Require(keyAccessKeyID, keySecretKey); err != nil {
			return nil, err
		}
		signer = credentials.NewStaticCredentialsProvider(account.Credential(keyAccessKeyID), account.Credential(keySecretKey), account.Credential(keySessionToken))
	}

	if role := account.Credential(keyRoleARN); role != "" {
		signer = renewing(stscreds.NewAssumeRoleProvider(tokenService(signer), role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.ExternalID = sessionName, optional(account.Credential(keyExternalID))
		}))
	}
	return signer, nil
}

func renewing(source aws.CredentialsProvider) *aws.CredentialsCache {
	// The cache renews in a goroutine of its own, where a panic over a reply without credentials would end the process.
	guarded := aws.CredentialsProviderFunc(func(ctx context.Context) (session aws.Credentials, err error) {
		if cloud.Guard(func() error { session, err = source.Retrieve(ctx); return nil }) != nil {
			return session, errors.New("the reply of STS contains no complete credentials")
		}
		return session, err
	})
	return aws.NewCredentialsCache(guarded, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// withCredentialsFile adds the default profile of a shared credentials file to the Secret's keys. The
// format can also name programs and files, so whatever is not known is rejected.
func withCredentialsFile(account cloud.Account) (cloud.Account, error) {
	if len(account.Secret[keyFile]) == 0 {
		return account, nil
	}
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, []byte(account.Credential(keyFile)))
	if err != nil {
		// The parser's message quotes the line, which may be a secret.
		return account, cloud.Errorf(cloud.Unauthorized, "the key %s of the account's Secret is not a shared credentials file", keyFile)
	}
	allowed := []string{keyAccessKeyID, keySecretKey, keySessionToken, keyRoleARN, keyExternalID, "region", "sts_regional_endpoints"}
	account.Secret = maps.Clone(account.Secret)
	for _, key := range file.Section("default").Keys() {
		if !slices.Contains(allowed, key.Name()) {
			return account, cloud.Errorf(cloud.Unauthorized, "the credentials file in the account's Secret may set only %v", allowed)
		}
		if account.Credential(key.Name()) == "" {
			account.Secret[key.Name()] = []byte(key.Value())
		}
	}
	return account, nil
}
