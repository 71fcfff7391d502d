// Package bootfiles seals the files that a machine fetches as it boots. The controller-manager puts them in a
// ConfigMap, and the API server serves them. The key follows from the machine's token and comes with its request,
// so the API server needs no access to Secrets, and whoever can read the ConfigMap learns nothing.
package bootfiles

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// Subresource is that of a Machine which serves the files.
	Subresource = "bootfiles"
	// KeyHeader carries the key in a request to it.
	KeyHeader = "Remuda-Boot-Key"
	// DataKey is the entry of the ConfigMap's binaryData.
	DataKey = "files"
	// MaxBytes leaves the sealed files below the MiB that a ConfigMap takes.
	MaxBytes = 1000 << 10
)

// ConfigMapName names the ConfigMap, in remuda-system, with a Machine's files.
func ConfigMapName(m *v1beta1.Machine) string { return "boot-files-" + m.Spec.Key }

// Key returns the key of a bootstrap token: its SHA-256, in hexadecimal.
func Key(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// ErrWrongKey means that the files were sealed with another key.
var ErrWrongKey = errors.New("the key does not open the Machine's files")

// Seal encrypts files with AES-256-GCM.
func Seal(key string, files []byte) ([]byte, error) {
	gcm, err := newGCM(key)
	if err != nil {
		return nil, err
	}
	return gcm.Seal(nil, nil, files, nil), nil
}

// Open undoes Seal.
func Open(key string, sealed []byte) ([]byte, error) {
	gcm, err := newGCM(key)
	if err != nil {
		return nil, err
	}
	files, err := gcm.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return files, nil
}

func newGCM(key string) (cipher.AEAD, error) {
	raw, err := hex.DecodeString(key)
	if err != nil || len(raw) != sha256.Size {
		return nil, ErrWrongKey
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
