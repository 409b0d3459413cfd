package delivery

import "context"

type beforeSendKey struct{}

// BeforeSend returns a context in which a call runs wait just before each time
// that it sends its request, once it has its token and its connection.
func BeforeSend(ctx context.Context, wait func(context.Context)) context.Context {
	return context.WithValue(ctx, beforeSendKey{}, wait)
}

// AwaitSend is how a caller runs that wait. After an error it must not send.
func AwaitSend(ctx context.Context) error {
	if wait, ok := ctx.Value(beforeSendKey{}).(func(context.Context)); ok {
		wait(ctx)
	}
	return ctx.Err()
}
