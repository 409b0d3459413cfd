package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const createConcurrency = 16

type object = map[string]any

// fairlaneDriver runs the fairlane binary on PATH and uses only its public API.
// As for the peers, disk syncs are off unless sync is set, and every slot may be used by any tenant.
type fairlaneDriver struct {
	backend, base, key string
	sync, cloud        bool
	client             *http.Client
}

func (d *fairlaneDriver) Lead(n int) time.Duration {
	perSchedule := time.Millisecond
	if d.backend == "google" {
		perSchedule = 8 * time.Millisecond
	} else if d.cloud {
		perSchedule = 2 * time.Millisecond
	}
	return 5*time.Second + time.Duration(n)*perSchedule
}

func (d *fairlaneDriver) Start(ctx context.Context, env *Env, sc Scenario) (string, error) {
	port, err := freePort()
	if err != nil {
		return "", err
	}
	addr := "127.0.0.1:" + port
	d.base, d.key = "http://"+addr+"/v1", rand.Text()
	d.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: createConcurrency}}
	cmd := exec.Command("fairlane", "dev", "--addr", addr, "--data", "data", "--backend", d.backend, fmt.Sprint("--sync=", d.sync))
	if d.cloud {
		cmd.Args = append(cmd.Args, "--latency", "cloud")
	}
	cmd.Env = append(os.Environ(), "FAIRLANE_ADMIN_KEY="+d.key)
	healthy := func(ctx context.Context) error { return d.send(ctx, http.MethodGet, "/health", nil) }
	if err := env.Serve(ctx, cmd, syscall.SIGTERM, healthy); err != nil {
		return "", err
	}
	if err := d.send(ctx, http.MethodPut, "/pools/default", object{"slots": sc.Capacity, "headroom": 0}); err != nil {
		return "", err
	}
	quotas := object{"triggers": 10000, "rate": 100000, "in_flight": sc.Capacity}
	created := map[string]bool{}
	for _, e := range sc.Plan {
		if created[e.Tenant] {
			continue
		}
		created[e.Tenant] = true
		if err := d.send(ctx, http.MethodPut, "/tenants/"+e.Tenant, object{"quotas": quotas}); err != nil {
			return "", err
		}
	}
	return "Fairlane, " + d.backend, nil
}

func (d *fairlaneDriver) Create(ctx context.Context, jobs []Job) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(createConcurrency)
	for _, j := range jobs {
		g.Go(func() error {
			return d.send(ctx, http.MethodPut, "/tenants/"+j.Tenant+"/triggers/"+j.Name, object{
				"cron":     j.Cron,
				"start_at": j.Instants[0],
				"jitter":   "0s",
				"target":   object{"http": object{"url": j.URL}},
			})
		})
	}
	return g.Wait()
}

func (d *fairlaneDriver) send(ctx context.Context, method, path string, body object) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, d.base+path, &payload)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+d.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := d.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reply)
	}
	return err
}
