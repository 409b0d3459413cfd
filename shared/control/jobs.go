package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/report"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// jobHorizonYears bounds how far from now a job's time may lie.
const jobHorizonYears = 10

// SubmitJobs accepts all of the jobs or none. A job whose ID is known is left as it is.
func (s *Service) SubmitJobs(ctx context.Context, by Author, tenant string, req wire.JobsRequest) (submission wire.Submission, err error) {
	t, counter, err := s.standing(ctx, tenant)
	if err != nil {
		return submission, err
	}
	// Checking and sealing is most of the work, and needs no transaction.
	jobs, err := s.checkedJobs(t, req)
	if err != nil {
		return submission, err
	}
	keys := make([]table.Key, len(jobs))
	for i := range jobs {
		keys[i] = store.Jobs.KeyOf(&jobs[i])
	}
	err = s.editTenant(ctx, by, tenant, func(e *edit) error {
		stored, err := store.Jobs.GetMany(e.W, keys)
		if err != nil {
			return err
		}
		submission = wire.Submission{Jobs: make([]wire.JobReceipt, len(jobs))}
		var fresh []*store.Job
		for i, job := range jobs {
			if submission.Jobs[i].Repeated = stored[i] != nil; stored[i] == nil {
				job.Instant = cmp.Or(job.Instant, e.Now)
				stored[i], fresh = &job, append(fresh, &job)
			}
		}
		submission.Accepted, submission.Repeated = len(fresh), len(jobs)-len(fresh)
		if submission.Batch, err = e.addJobs(counter, fresh); err != nil {
			return err
		}
		for i, job := range stored {
			receipt := &submission.Jobs[i]
			receipt.ID, receipt.Key, receipt.Batch = job.ID, job.FireID().Key(), job.Batch
		}
		return nil
	})
	return submission, err
}

func (e *edit) addJobs(counter *store.Counter, jobs []*store.Job) (batch string, err error) {
	if len(jobs) == 0 {
		return "", nil
	}
	if err := e.checkRoomForJobs(counter, jobs); err != nil {
		return "", err
	}
	b := e.newBatch(store.JobBatch)
	if err := e.AddJobs(b, jobs); err != nil {
		return "", err
	}
	e.audit("jobs.submit", b.ID, nil, describeBatch(b, nil))
	return b.ID, nil
}

func (s *Service) checkedJobs(t *store.Tenant, req wire.JobsRequest) ([]store.Job, error) {
	defaults, err := s.checkedSettings(t, req.Defaults)
	if err != nil {
		return nil, invalid.Within("defaults", err)
	}
	jobs, ids, size, now := make([]store.Job, len(req.Jobs)), distinctNames{}, 0, s.Books.Now()
	for i, spec := range req.Jobs {
		field := fmt.Sprintf("jobs[%d]", i)
		if spec.ID == "" {
			spec.ID = strings.ToLower(rand.Text())
		}
		job, err := s.checkedSettings(t, spec.JobSettings)
		if err := cmp.Or(ids.add(field+".id", spec.ID), invalid.Within(field, cmp.Or(err, checkJobTime(spec.At, now)))); err != nil {
			return nil, err
		}
		job.ID, job.Work = spec.ID, overlay(job.Work, defaults.Work)
		if !spec.At.IsZero() {
			job.Instant = spec.At.Add(time.Millisecond - 1).Truncate(time.Millisecond) // never early
		}
		if job.Target == nil {
			job.Target = defaults.Target
		}
		if job.Target == nil {
			return nil, invalid.Field(field+".target", "is required, unless defaults has one")
		}
		size += len(job.Target)
		if err := checkTargetBytes("jobs", size); err != nil {
			return nil, err
		}
		jobs[i] = job
	}
	return jobs, nil
}

// checkedSettings returns a job with its Work and, if one is given, its Target.
func (s *Service) checkedSettings(t *store.Tenant, settings wire.JobSettings) (job store.Job, err error) {
	job = store.Job{Tenant: t.Name, Work: settings.Work}
	if err := settings.Validate(); err != nil || settings.Target == nil {
		return job, err
	}
	called, err := settings.Target.Restore(target.Target{})
	if err == nil {
		job.Target, err = s.sealChecked(t, called, store.MaxJobTarget)
	}
	return job, invalid.Within("target", err)
}

func checkJobTime(at, now time.Time) error {
	if !at.IsZero() && (at.Before(now.AddDate(-jobHorizonYears, 0, 0)) || at.After(now.AddDate(jobHorizonYears, 0, 0))) {
		return invalid.Field("at", "must be within %d years of now", jobHorizonYears)
	}
	return nil
}

// overlay takes from defaults each whole field that own leaves out.
func overlay(own, defaults fire.Work) fire.Work {
	own.Timeout = cmp.Or(own.Timeout, defaults.Timeout)
	own.Concurrency = cmp.Or(own.Concurrency, defaults.Concurrency)
	own.Completion = cmp.Or(own.Completion, defaults.Completion)
	if r := own.Retry; r.Attempts == 0 && r.MinBackoff == 0 && r.MaxBackoff == 0 && r.Statuses == nil {
		own.Retry = defaults.Retry
	}
	return own
}

// Job returns a job as a role may see it, with its fire.
func (s *Service) Job(ctx context.Context, tenant, id string, reader wire.Role) (wire.Job, error) {
	return viewTenant(ctx, s, tenant, func(r table.Reader) (wire.Job, error) {
		job, err := find(r, store.Jobs, "job", tenant, id)
		if err != nil {
			return wire.Job{}, err
		}
		f, err := findFire(r, tenant, job.FireID().Key())
		if err != nil {
			return wire.Job{}, err
		}
		settings := wire.JobSettings{Target: new(redact(s.openTarget(tenant, job.Target), reader)), Work: job.Work.WithDefaults()}
		return wire.Job{
			JobSpec: wire.JobSpec{ID: job.ID, At: job.Instant, JobSettings: settings},
			Batch:   job.Batch, Fire: report.DescribeFire(f, s.Books.Now()),
		}, nil
	})
}
