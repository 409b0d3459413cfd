package access

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

var encode = base64.RawURLEncoding.EncodeToString

// publicKeys answers every request with one key, and dials nothing.
type publicKeys struct{ key *rsa.PublicKey }

func (p publicKeys) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	fmt.Fprintf(w, `{"keys":[{"kid":"k","kty":"RSA","alg":"RS256","e":"AQAB","n":%q}]}`, encode(p.key.N.Bytes()))
	return w.Result(), nil
}

func TestGoogleIDTokens(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	token := func(claims, signedClaims string) string {
		header := encode([]byte(`{"alg":"RS256","kid":"k"}`)) + "."
		sum := sha256.Sum256([]byte(header + encode([]byte(signedClaims))))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
		if err != nil {
			t.Fatal(err)
		}
		return header + encode([]byte(claims)) + "." + encode(signature)
	}
	verifier, err := GoogleIDTokens(t.Context(), &http.Client{Transport: publicKeys{&key.PublicKey}})
	if err != nil {
		t.Fatal(err)
	}
	auth := &Authenticator{AdminEmails: []string{"ada@example.com"}, IDTokens: verifier, Audience: "https://api.example.com"}
	expiry := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	good := `{"iss":"https://accounts.google.com","aud":"https://api.example.com","email":"ada@example.com","email_verified":true,"exp":` + expiry + `}`
	if p, err := auth.Authenticate(t.Context(), token(good, good)); err != nil || !p.Administrator || fmt.Sprint(p.Expires.Unix()) != expiry {
		t.Fatalf("a good token gives %+v, %v", p, err)
	}

	altered := func(old, replacement string) string {
		claims := strings.Replace(good, old, replacement, 1)
		return token(claims, claims)
	}
	for fault, bad := range map[string]string{
		"issuer":     altered("accounts.google.com", "cloud.google.com/iap"),
		"audience":   altered("api.example.com", "other.example.com"),
		"expiry":     altered(expiry, "1000"),
		"unverified": altered("true", "false"),
		"signature":  token(good, "{}"),
	} {
		if _, err := auth.Authenticate(t.Context(), bad); err == nil {
			t.Errorf("%s: the token was accepted", fault)
		}
	}
}
