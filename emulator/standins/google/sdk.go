// Package google runs the Spanner and Pub/Sub emulators that come with the
// Google Cloud CLI. It starts their binaries itself, because the gcloud command
// reaches out to the network.
package google

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNotInstalled means that an emulator, or the Java that it needs, is missing.
var ErrNotInstalled = errors.New("not installed: get the Google Cloud CLI from https://cloud.google.com/sdk/docs/install, " +
	"run `gcloud components install cloud-spanner-emulator pubsub-emulator` (the first is for Linux, the second needs Java), " +
	"and put gcloud on PATH or set CLOUDSDK_ROOT_DIR")

// sdkRoots lists where the Cloud SDK may be installed. If CLOUDSDK_ROOT_DIR is set, only it counts.
func sdkRoots() []string {
	if root := os.Getenv("CLOUDSDK_ROOT_DIR"); root != "" {
		return []string{root}
	}
	var roots []string
	if link, err := exec.LookPath("gcloud"); err == nil {
		if gcloud, err := filepath.EvalSymlinks(link); err == nil {
			roots = append(roots, filepath.Dir(filepath.Dir(gcloud)))
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots,
			filepath.Join(home, "google-cloud-sdk"),
			filepath.Join(home, "AppData", "Local", "Google", "Cloud SDK", "google-cloud-sdk"))
	}
	return append(roots,
		"/usr/lib/google-cloud-sdk", "/usr/lib64/google-cloud-sdk", "/opt/google-cloud-sdk",
		"/usr/local/share/google-cloud-sdk", "/opt/homebrew/share/google-cloud-sdk")
}

// findProgram looks for a program at a path under the SDK's root.
func findProgram(name, path string) (string, error) {
	for _, root := range sdkRoots() {
		program := filepath.Join(root, filepath.FromSlash(path))
		if _, err := os.Stat(program); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("the %s emulator is %w", name, ErrNotInstalled)
}
