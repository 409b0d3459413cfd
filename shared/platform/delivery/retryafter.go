package delivery

import (
	"net/http"
	"net/mail"
	"regexp"
	"strconv"
	"time"
)

const maxRetryAfter = 365 * 24 * time.Hour

// secondsPattern allows a fraction, a unit, and the list that a proxy makes of a repeated header.
var secondsPattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:s|sec|secs|second|seconds)?(?:[,;].*)?$`)

// retryAfter reads a number of seconds, a Unix time or a date. Anything else is
// zero. A time is measured from the response's Date, since the target's clock may be off.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	if date, ok := parseDate(header.Get("Date")); ok {
		now = date
	}
	var seconds float64
	if match := secondsPattern.FindStringSubmatch(value); match != nil {
		seconds, _ = strconv.ParseFloat(match[1], 64) // one that is too large is infinite
		if fromNow := seconds - float64(now.Unix()); fromNow > -maxRetryAfter.Seconds() {
			seconds = fromNow
		}
	} else if at, ok := parseDate(value); ok {
		seconds = at.Sub(now).Seconds()
	}
	return time.Duration(min(max(seconds, 0), maxRetryAfter.Seconds()) * float64(time.Second))
}

func parseDate(text string) (time.Time, bool) {
	at, err := http.ParseTime(text)
	if err != nil {
		at, err = mail.ParseDate(text)
	}
	if err != nil {
		at, err = time.Parse(time.RFC3339, text)
	}
	return at, err == nil
}
