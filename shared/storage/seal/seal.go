// Package seal encrypts stored secrets and authenticates tokens, under keys
// derived from one master key.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
)

// keySize is the length of a master key in bytes.
const keySize = 32

// A sealed value is the version, a salt, and AES-256-GCM's nonce, ciphertext
// and tag. The salt gives each value its own key: random nonces under a single
// key are safe for only 2^32 values, which a busy scheduler would pass.
const (
	version    = 1
	saltSize   = 16
	headerSize = 1 + saltSize
)

// ErrCannotOpen means that a value is damaged, or was sealed under another key
// or context.
var ErrCannotOpen = errors.New("sealed value is damaged or belongs to another key or context")

// Sealer is safe for concurrent use.
type Sealer struct {
	sealKey []byte
	macKey  []byte
}

// GenerateKey returns a new master key.
func GenerateKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// New returns a Sealer for a master key of 32 bytes.
func New(key []byte) (*Sealer, error) {
	if len(key) != keySize {
		return nil, fmt.Errorf("sealing key is %d bytes long, not %d", len(key), keySize)
	}
	keys, err := hkdf.Key(sha256.New, key, nil, "fairlane seal and mac keys", 2*keySize)
	if err != nil {
		return nil, fmt.Errorf("deriving keys: %w", err)
	}
	return &Sealer{sealKey: keys[:keySize], macKey: keys[keySize:]}, nil
}

// Seal encrypts plain. The context names where the value belongs, such as its
// tenant and column, so that a value copied elsewhere does not open.
func (s *Sealer) Seal(plain []byte, context string) []byte {
	const nonceAndTagSize = 28
	header := make([]byte, headerSize, headerSize+len(plain)+nonceAndTagSize)
	header[0] = version
	rand.Read(header[1:])
	return s.cipherFor(header).Seal(header, nil, plain, []byte(context))
}

// Open decrypts what Seal returned for the same context.
func (s *Sealer) Open(sealed []byte, context string) ([]byte, error) {
	if len(sealed) < headerSize || sealed[0] != version {
		return nil, ErrCannotOpen
	}
	plain, err := s.cipherFor(sealed[:headerSize]).Open(nil, nil, sealed[headerSize:], []byte(context))
	if err != nil {
		return nil, ErrCannotOpen
	}
	return plain, nil
}

func (s *Sealer) cipherFor(header []byte) cipher.AEAD {
	mac := hmac.New(sha256.New, s.sealKey)
	mac.Write(header)
	block, err := aes.NewCipher(mac.Sum(nil))
	if err != nil {
		panic(err) // a SHA-256 sum is a valid AES key
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // the block is AES
	}
	return aead
}

// MAC authenticates message for one purpose. The result is safe in a URL.
func (s *Sealer) MAC(purpose, message string) string {
	mac := hmac.New(sha256.New, s.macKey)
	// The length fixes where the purpose ends and the message starts.
	input := binary.AppendUvarint(nil, uint64(len(purpose)))
	mac.Write(append(append(input, purpose...), message...))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Verify reports, in constant time, whether mac came from MAC.
func (s *Sealer) Verify(purpose, message, mac string) bool {
	return hmac.Equal([]byte(mac), []byte(s.MAC(purpose, message)))
}
