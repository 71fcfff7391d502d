package restapi

import (
	"crypto/ed25519"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// NoLoginKeyName names the key of a NoLoginKey in the cloud.
const NoLoginKeyName = "remuda-no-login"

// NoLoginKey is for clouds that give a server without an SSH key a root password, and send it by
// email. It is a public key whose private half was never kept, and all servers of an account share it.
type NoLoginKey struct{ mu sync.Mutex }

// ID returns the key's ID in the cloud. find returns zero if there is no key named NoLoginKeyName.
func (k *NoLoginKey) ID(find func() (int64, error), create func(publicKey string) (int64, error)) (int64, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if id, err := find(); err != nil || id != 0 {
		return id, err
	}
	public, _, err := ed25519.GenerateKey(nil)
	if err != nil {
		return 0, err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return 0, err
	}
	return create(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
}
