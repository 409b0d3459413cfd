package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/manifest"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

var errNoServer = errors.New(`no server: start "fairlane dev", or set FAIRLANE_URL and FAIRLANE_KEY`)

// localDev is the address and key that a running "fairlane dev" writes to the
// user's cache folder, so that other commands need no settings.
type localDev struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

func localDevFile() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "fairlane", "dev.json"), err
}

// findLocalDev returns the zero value if there is no such file.
func findLocalDev() (dev localDev) {
	if path, err := localDevFile(); err == nil {
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &dev) != nil {
			return localDev{}
		}
	}
	return dev
}

// save writes the file, and returns a function that removes it.
func (dev localDev) save() (remove func(), err error) {
	path, err := localDevFile()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(dev)
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
		return nil, err
	}
	return func() {
		if findLocalDev() == dev { // a later dev may have taken its place
			_ = os.Remove(path)
		}
	}, nil
}

// connect makes a client from --server, the environment or a running dev. A dev's
// key is sent only to that dev's own address.
func connect(cmd *cobra.Command) (*client.Client, error) {
	dev := findLocalDev()
	address := cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("FAIRLANE_URL"), dev.URL)
	address = strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v1")
	if address == "" {
		return nil, errNoServer
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, invalid.Field("FAIRLANE_URL", "%q must begin with http:// or https://", address)
	}
	key := strings.TrimSpace(os.Getenv("FAIRLANE_KEY"))
	if key == "" && address == dev.URL {
		key = dev.Key
	}
	c := client.New(address, key)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = manifest.ParallelReads
	c.HTTP = &http.Client{Transport: transport, Timeout: 5 * time.Minute}
	return c, nil
}
