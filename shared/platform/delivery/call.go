package delivery

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// Call is one attempt at a target.
type Call struct {
	Target  target.Target
	Grants  target.Grants
	Secrets [][]byte // decoded signing keys; with none the call is unsigned

	Key     string
	Tenant  string
	Trigger string
	Class   string
	Instant time.Time
	Attempt int
	Timeout time.Duration // must be positive

	CallbackURL   string
	CallbackToken string
}

// Failure says why no whole response came back.
type Failure uint8

const (
	// None means that a whole response came back, whatever its status.
	None Failure = iota
	// Transport means that the connection could not be made, or broke.
	Transport
	// Timeout means that the call's own timeout passed.
	Timeout
	// Refused means that the guard or the grants forbid the call. It is final.
	Refused
	// Ours means that Fairlane could not make or finish the call.
	Ours
)

func (f Failure) String() string {
	return [...]string{"none", "transport", "timeout", "refused", "ours"}[f]
}

// Result is how a call ended.
type Result struct {
	Status     int // set even if the response then failed
	Failure    Failure
	Error      string // never holds a URL's path or query, or a header value
	Body       []byte // the first 1 KiB of the response as text, without the request's secrets
	RetryAfter time.Duration
}

// field is a header in the case that is sent or, in lower case, a message attribute.
type field struct{ name, value string }

const (
	identityFields      = 10
	signatureHeader     = "webhook-signature"
	callbackTokenHeader = "Fairlane-Callback-Token"
)

// identity says which fire this is. Fields with no value are not to be sent.
func (c *Call) identity(body []byte, now time.Time) [identityFields]field {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	return [...]field{
		{"webhook-id", c.Key},
		{"webhook-timestamp", timestamp},
		{signatureHeader, sign(c.Secrets, c.Key, timestamp, body)},
		{"Fairlane-Tenant", c.Tenant},
		{"Fairlane-Trigger", c.Trigger},
		{"Fairlane-Instant", c.Instant.UTC().Format(time.RFC3339Nano)},
		{"Fairlane-Attempt", strconv.Itoa(c.Attempt)},
		{"Fairlane-Class", c.Class},
		{"Fairlane-Callback-Url", c.CallbackURL},
		{callbackTokenHeader, c.CallbackToken},
	}
}

// sign makes a Standard Webhooks signature list. The reference library would
// copy the body twice for each secret.
func sign(secrets [][]byte, id, timestamp string, body []byte) string {
	if len(secrets) == 0 {
		return ""
	}
	prefix := []byte(id + "." + timestamp + ".")
	list := make([]byte, 0, 128)
	var sum [sha256.Size]byte
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write(prefix)
		mac.Write(body)
		list = base64.StdEncoding.AppendEncode(append(list, " v1,"...), mac.Sum(sum[:0]))
	}
	return string(list[1:])
}
