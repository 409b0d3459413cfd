package seal_test

import (
	"bytes"
	"errors"
	"net/url"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
)

func newSealer(t *testing.T, key []byte) *seal.Sealer {
	t.Helper()
	s, err := seal.New(key)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSealedValuesOpenAfterARestart(t *testing.T) {
	key := seal.GenerateKey()
	for _, plain := range [][]byte{nil, []byte("Bearer hunter2"), bytes.Repeat([]byte{0, 255}, 1<<16)} {
		s := newSealer(t, key)
		sealed := s.Seal(plain, "acme/headers")
		if len(plain) > 0 && bytes.Contains(sealed, plain) {
			t.Error("the sealed value holds the plain one")
		}
		if bytes.Equal(sealed, s.Seal(plain, "acme/headers")) {
			t.Error("sealing twice gave the same bytes")
		}
		if got, err := newSealer(t, key).Open(sealed, "acme/headers"); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("opened %d bytes, %v; want %d", len(got), err, len(plain))
		}
	}
}

func TestOpenRefusesAnythingElse(t *testing.T) {
	s := newSealer(t, seal.GenerateKey())
	sealed := s.Seal([]byte("secret"), "acme")
	refuses := func(what string, s *seal.Sealer, sealed []byte, context string) {
		t.Helper()
		if _, err := s.Open(sealed, context); !errors.Is(err, seal.ErrCannotOpen) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	refuses("another context", s, sealed, "globex")
	refuses("another key", newSealer(t, seal.GenerateKey()), sealed, "acme")
	for i := range sealed {
		refuses("a cut value", s, sealed[:i], "acme")
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		refuses("a changed byte", s, changed, "acme")
	}
}

func TestKeysOfOtherSizesAreRefused(t *testing.T) {
	for _, size := range []int{0, 16, 31, 33} {
		if _, err := seal.New(make([]byte, size)); err == nil {
			t.Errorf("a key of %d bytes was accepted", size)
		}
	}
}

func TestMAC(t *testing.T) {
	s := newSealer(t, seal.GenerateKey())
	mac := s.MAC("callback", "fire-1")
	if !s.Verify("callback", "fire-1", mac) || url.QueryEscape(mac) != mac {
		t.Fatalf("%q does not verify, or is not safe in a URL", mac)
	}
	for name, verified := range map[string]bool{
		"another purpose":  s.Verify("session", "fire-1", mac),
		"another message":  s.Verify("callback", "fire-2", mac),
		"a moved boundary": s.Verify("callbackf", "ire-1", mac),
		"no MAC":           s.Verify("callback", "fire-1", ""),
		"another key":      newSealer(t, seal.GenerateKey()).Verify("callback", "fire-1", mac),
	} {
		if verified {
			t.Errorf("verified with %s", name)
		}
	}
}
