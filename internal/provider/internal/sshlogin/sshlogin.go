// Package sshlogin logs in with an account's key to hosts whose own keys are pinned.
package sshlogin

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// PrivateKey is the key of the account's Secret that contains the SSH key.
const PrivateKey = "privateKey"

const timeout = 10 * time.Second

// Signer reads the account's key.
func Signer(account cloud.Account) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(account.Credential(PrivateKey)))
	if err != nil {
		return nil, cloud.Errorf(cloud.Unauthorized, "the account's %s is not an SSH private key without a passphrase", PrivateKey)
	}
	return signer, nil
}

// Login is who logs in where.
type Login struct {
	Address, User string
	Signer        ssh.Signer
	// HostKeys are those of which the host must show one. HostKeySource tells the user where they are set.
	HostKeys      []ssh.PublicKey
	HostKeySource string
}

// Dial logs in. The context covers only this call.
func (l Login) Dial(ctx context.Context) (*ssh.Client, error) {
	config := &ssh.ClientConfig{User: l.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(l.Signer)}, HostKeyCallback: l.checkHostKey}
	// A host has several keys, and shows one that is asked for.
	for _, key := range l.HostKeys {
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", l.Address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, l.Address, config)
	switch {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("logging in to %s: %w", l.Address, ctx.Err())
	case strings.Contains(err.Error(), "unable to authenticate"): // golang/crypto, ssh/client_auth.go, has no type for it
		return nil, cloud.Errorf(cloud.Unauthorized, "it rejects the account's %s for the user %s", PrivateKey, l.User)
	default:
		return nil, err
	}
}

func (l Login) checkHostKey(_ string, _ net.Addr, shown ssh.PublicKey) error {
	if !slices.ContainsFunc(l.HostKeys, func(pinned ssh.PublicKey) bool { return bytes.Equal(shown.Marshal(), pinned.Marshal()) }) {
		return fmt.Errorf("its key %s is not the one in %s", ssh.FingerprintSHA256(shown), l.HostKeySource)
	}
	return nil
}
