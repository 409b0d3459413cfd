package delivery

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"time"
)

func (c *Caller) publish(ctx context.Context, call *Call) Result {
	if c.options.Publisher == nil {
		return Result{Failure: Refused, Error: "this installation cannot publish to Pub/Sub"}
	}
	message := call.Target.PubSub
	data := call.Target.Payload().Bytes()
	attributes := map[string]string{}
	maps.Copy(attributes, message.Attributes)
	for _, f := range call.identity(data, time.Now()) {
		attributes[strings.ToLower(f.name)] = f.value
	}

	ctx, cancel := context.WithTimeoutCause(ctx, call.Timeout, errCallTimeout)
	defer cancel()
	err := AwaitSend(ctx)
	if err == nil {
		err = c.options.Publisher.Publish(ctx, message.Topic, data, attributes)
	}
	if err == nil {
		return Result{Status: http.StatusOK}
	}
	if ctx.Err() != nil {
		return interrupted(ctx, "no answer", call)
	}
	return Result{Failure: googleFailure(err, Transport), Error: "publishing to " + message.Topic + " failed: " + googleCode(err).String()}
}
