package delivery_test

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

func hookWith(name, value string) target.Target {
	return httpTarget(target.HTTP{URL: "http://app.example/hooks/s3cr3t-path?key=hunter2", Headers: map[string]string{name: value}})
}

func TestAResponseLosesTheHeaderValuesThatItQuotes(t *testing.T) {
	const key = "sk/live+51H8<x>9zQ&4"
	padding := strings.Repeat(".", 1020)
	for _, c := range []struct{ name, value, body, want string }{
		{"X-Key", key, "bad key " + key + "!", "bad key [redacted]!"},
		{"X-Key", key, `{"key": "sk\/live+51H8\u003cx\u003e9zQ\u00264"}`, `{"key": "[redacted]"}`},
		{"X-Key", key, "<b>sk&#x2F;live+51H8&lt;x&gt;9zQ&amp;4</b>", "<b>[redacted]</b>"},
		{"X-Key", key, "?k=sk%252Flive%252B51H8%253Cx%253E9zQ%25264&x", "?k=[redacted]&x"},
		{"X-Key", key, "SK/LIVE+51...", "[redacted]..."},
		{"X-Key", key, padding + key, padding + "[red"},
		{"Authorization", "Bearer hunter2", "Bearer tokens like hunter2 expire", "Bearer tokens like [redacted] expire"},
		{"authorization", "Basic Ym9iOmh1bnRlcjI=", "[PHP_AUTH_PW] => hunter2", "[PHP_AUTH_PW] => [redacted]"},
		{"Cookie", "a=1; sid=91f3c", "no session 91f3c", "no session [redacted]"},
		{"X-Key", "hunter2", "h\x00u\x00n\x00t\x00e\x00r\x002\x00!", "[redacted]!"},
		{"X-Env", "prod", "a product of prod", "a product of [redacted]"},
		{"X-Pin", "42", "42 rows", "42 rows"},
		{"X-Pin", "42", "HTTP_X_PIN=42", "HTTP_X_PIN=[redacted]"},
		{"Content-Type", "application/json", "application error in application/json", "application error in [redacted]"},
		{"X-Empty", "", "x-empty: ", "x-empty: "},
	} {
		for how, response := range map[string]string{
			"plain": "HTTP/1.1 401 No\r\n\r\n" + c.body,
			"gzip":  "HTTP/1.1 401 No\r\nContent-Encoding: gzip\r\n\r\n" + gzipped(c.body),
		} {
			if got := answeredWith(t, callTo(hookWith(c.name, c.value)), response); string(got.Body) != c.want {
				t.Errorf("%s: %s, %s: kept %q, want %q", c.name, c.value, how, got.Body, c.want)
			}
		}
	}
}

const (
	idToken       = "eyJhbGciOiJSUzI1NiJ9.eyJhdWQiOiJpZCJ9.c2lnbmVk-_"
	callbackToken = "3.17.default~n4bQgYhMfWWaL-qgxVrQFaO_TxsrC4Is0V1sFbDwCgg"
)

func TestAResponseLosesTheTokensAndSignaturesThatItQuotes(t *testing.T) {
	n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, r *http.Request, _ []byte) {
		signatures := strings.Fields(r.Header.Get("Webhook-Signature"))
		fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\n%s (%s) (%s) (%s) (%s)", r.Header.Get("Webhook-Id"),
			r.Header.Get("Authorization"), r.Header.Get("Fairlane-Callback-Token"), signatures[0], signatures[1][len("v1,"):])
		conn.Close()
	}}
	call := granted(withToken("http://app.example", account, "id"))
	call.Secrets, call.CallbackToken = secrets, callbackToken
	got := n.caller(t, delivery.Options{Tokens: &fakeGoogle{}}).Do(t.Context(), call)
	if want := "fire_1 (Bearer [redacted]) ([redacted]) ([redacted]) ([redacted])"; string(got.Body) != want {
		t.Errorf("kept %q", got.Body)
	}
}

func TestARedirectShowsItsLocationAndNamesOnlyTheOriginInItsError(t *testing.T) {
	for _, c := range []struct{ location, shown, destination string }{
		{"https://app.example/hooks/s3cr3t-path?key=hunter2", "", " to https://app.example"},
		{"/login?next=%2Fhooks%2Fs3cr3t-path", "", " to http://app.example"},
		{"//me:pw@login.example/?t=swordfish", "//me:pw@login.example/?t=[redacted]", " to http://login.example"},
		{"https://s3cr3t-path.example/", "", " to https://[redacted].example"},
		{"hunter2://x", "", ""},
		{"/%zz?key=hunter2", "", ""},
	} {
		got := answeredWith(t, callTo(hookWith("X-Key", "swordfish")), "HTTP/1.1 301 Moved\r\nLocation: "+c.location+"\r\n\r\nmoved")
		if string(got.Body) != "Location: "+cmp.Or(c.shown, c.location)+"\nmoved" || got.Error != "a redirect"+c.destination+" is not followed" || got.Failure != delivery.None {
			t.Errorf("%s: got %q and %q", c.location, got.Error, got.Body)
		}
	}
}

func TestATextAboutAPastCallLosesWhatHasTheFormOfItsCredentials(t *testing.T) {
	const signature = "K5oZfzN95Z9UVu1EsfQmfVNQhnkZ2pj9o9NDN/H/pI4="
	attributes := pubSubTarget(target.PubSub{Attributes: map[string]string{"key": "hunter2"}})
	for text, want := range map[string]string{
		"swordfish, hunter2":                      "[redacted], [redacted]",
		"Bearer " + idToken + "!":                 "Bearer [redacted]!",
		"cut at " + idToken[:15]:                  "cut at [redacted]",
		"token=" + callbackToken + "&":            "token=[redacted]&",
		"cut at " + callbackToken[:20]:            "cut at [redacted]",
		"v1," + signature + " or " + signature:    "[redacted] or [redacted]",
		strings.ReplaceAll(signature, "/", `\/`):  "[redacted]",
		"acme~v1.2.3~20270301T000000Z took 1.5 s": "acme~v1.2.3~20270301T000000Z took 1.5 s",
	} {
		got := delivery.RedactQuotes(text, hookWith("X-Key", "swordfish"), attributes)
		if got != want || delivery.RedactQuotes(got, attributes) != got {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzNoQuoteOfAHeaderValueSurvives(f *testing.F) {
	f.Add("a\xff%", `\u12&#`, "0123456789")
	f.Fuzz(func(t *testing.T, before, after, value string) {
		value = fmt.Sprintf("%x", value+"1234")
		got := delivery.RedactQuotes(before+value+after, hookWith("X-Key", value))
		if strings.Contains(got, value[:8]) || len(got) > 1<<10 || !utf8.ValidString(got) {
			t.Errorf("kept %q", got)
		}
	})
}

// BenchmarkRedactQuotes has the largest headers, and a text with every layer of escapes.
func BenchmarkRedactQuotes(b *testing.B) {
	var value strings.Builder
	for i := 1000; value.Len() < 32<<10; i++ {
		fmt.Fprint(&value, i, " ")
	}
	to, text := hookWith("X-Key", value.String()), "%25252525"+value.String()
	b.ReportAllocs()
	for b.Loop() {
		delivery.RedactQuotes(text, to)
	}
}
