package tasks

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
)

const (
	maxTaskSize     = 1 << 20
	maxHorizon      = 30 * 24 * time.Hour
	defaultDeadline = 10 * time.Minute
)

var queuePattern = regexp.MustCompile(`^projects/[^/]+/locations/[^/]+/queues/[A-Za-z0-9-]{1,100}$`)

type task struct {
	queue    string // the short ID, as in the headers
	id       string
	request  *cloudtaskspb.HttpRequest
	size     int
	eta      time.Time
	deadline time.Duration
}

func (s *service) CreateTask(_ context.Context, req *cloudtaskspb.CreateTaskRequest) (*cloudtaskspb.Task, error) {
	now := time.Now()
	t, err := newTask(req, now)
	if err != nil {
		return nil, err
	}
	queue, err := s.queue(req.GetParent())
	if err != nil {
		return nil, err
	}
	err = s.sender.Send(queue, faults.Message{Size: t.size, NotBefore: t.eta, Timeout: t.deadline, Request: t.newRequest})
	if err != nil {
		return nil, err
	}
	return &cloudtaskspb.Task{
		Name:             req.GetParent() + "/tasks/" + t.id,
		CreateTime:       timestamppb.New(now),
		ScheduleTime:     timestamppb.New(t.eta),
		DispatchDeadline: durationpb.New(t.deadline),
	}, nil
}

func newTask(req *cloudtaskspb.CreateTaskRequest, now time.Time) (*task, error) {
	given := req.GetTask()
	t := &task{
		queue: path.Base(req.GetParent()), id: rand.Text(), request: given.GetHttpRequest(),
		size: proto.Size(given), eta: now, deadline: defaultDeadline,
	}
	if at := given.GetScheduleTime().AsTime(); at.After(now) {
		t.eta = at.Truncate(time.Microsecond)
	}
	if given.GetDispatchDeadline() != nil {
		t.deadline = given.GetDispatchDeadline().AsDuration()
	}
	switch url := t.request.GetUrl(); {
	case given.GetName() != "":
		return nil, status.Error(codes.Unimplemented, "task.name: this stand-in takes only unnamed tasks")
	case !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://"):
		return nil, status.Error(codes.InvalidArgument, "task.http_request.url: must start with http:// or https://")
	case t.size > maxTaskSize:
		return nil, status.Errorf(codes.InvalidArgument, "task: is %d bytes; the limit is %d", t.size, maxTaskSize)
	case t.deadline < cloud.MinTaskDeadline || t.deadline > cloud.MaxTaskDeadline:
		return nil, status.Errorf(codes.InvalidArgument, "task.dispatch_deadline: must be from %v to %v", cloud.MinTaskDeadline, cloud.MaxTaskDeadline)
	case t.eta.Sub(now) > maxHorizon:
		return nil, status.Error(codes.InvalidArgument, "task.schedule_time: must be within 30 days")
	}
	return t, nil
}

// newRequest builds one delivery, with the headers that Cloud Tasks documents. The execution count
// leaves out tries that got a 5xx or no response.
func (t *task) newRequest(ctx context.Context, earlier []int) (*http.Request, error) {
	method := http.MethodPost
	if given := t.request.GetHttpMethod(); given != cloudtaskspb.HttpMethod_HTTP_METHOD_UNSPECIFIED {
		method = given.String()
	}
	req, err := http.NewRequestWithContext(ctx, method, t.request.GetUrl(), bytes.NewReader(t.request.GetBody()))
	if err != nil {
		return nil, err
	}
	for name, value := range t.request.GetHeaders() {
		req.Header.Set(name, value)
	}

	executions, eta := 0, t.eta
	for _, code := range earlier {
		if code != 0 && code < http.StatusInternalServerError {
			executions++
		}
	}
	if len(earlier) > 0 {
		eta = time.Now() // a retry reports its own scheduled time
		if previous := earlier[len(earlier)-1]; previous != 0 {
			req.Header.Set("X-Cloudtasks-Taskpreviousresponse", strconv.Itoa(previous))
		}
	}
	req.Header.Set("User-Agent", "Google-Cloud-Tasks")
	req.Header.Set("X-Cloudtasks-Queuename", t.queue)
	req.Header.Set("X-Cloudtasks-Taskname", t.id)
	req.Header.Set("X-Cloudtasks-Taskretrycount", strconv.Itoa(len(earlier)))
	req.Header.Set("X-Cloudtasks-Taskexecutioncount", strconv.Itoa(executions))
	req.Header.Set("X-Cloudtasks-Tasketa", strconv.FormatFloat(float64(eta.UnixMicro())/1e6, 'f', 6, 64))
	return req, nil
}
