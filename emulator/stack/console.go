package stack

import (
	"encoding/json"
	"net/http"
	"time"
)

// ConsoleURL is a short-lived link that opens the console as the administrator.
// Once the stack has stopped, it is the plain address.
func (s *Stack) ConsoleURL() string {
	req, err := http.NewRequest(http.MethodPost, s.URL+"/signin/link", nil)
	if err != nil {
		return s.URL
	}
	req.Header.Set("Authorization", "Bearer "+s.AdminKey)
	req.Close = true
	resp, err := (&http.Client{Timeout: 10 * time.Second}).Do(req)
	if err != nil {
		return s.URL
	}
	defer resp.Body.Close()
	var link struct{ URL string }
	if json.NewDecoder(resp.Body).Decode(&link) != nil || link.URL == "" {
		return s.URL
	}
	return link.URL
}
