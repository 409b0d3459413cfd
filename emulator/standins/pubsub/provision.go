package pubsub

import (
	"context"
	"errors"
	"fmt"
	"time"

	admin "cloud.google.com/go/pubsub/v2/apiv1"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
)

// Provision makes a topic, given by its full name, and its push subscription on
// Google's emulator. If they exist, it points the subscription at pushURL.
func Provision(ctx context.Context, emulatorHost, topic, pushURL string) error {
	if emulatorHost == "" {
		return errors.New("provisioning Pub/Sub needs an emulator's host")
	}
	options, err := cloud.ClientOptions(emulatorHost)
	if err != nil {
		return err
	}
	topics, err := admin.NewTopicAdminClient(ctx, options...)
	if err != nil {
		return fmt.Errorf("creating the Pub/Sub client: %w", err)
	}
	defer topics.Close() // and with it the connection that both clients share
	subscriptions, err := admin.NewSubscriptionAdminClient(ctx, options...)
	if err != nil {
		return fmt.Errorf("creating the Pub/Sub client: %w", err)
	}

	if _, err := topics.CreateTopic(ctx, &pubsubpb.Topic{Name: topic}); err != nil && status.Code(err) != codes.AlreadyExists {
		return fmt.Errorf("creating %s: %w", topic, err)
	}
	name, push := subscriptionOf(topic), &pubsubpb.PushConfig{PushEndpoint: pushURL}
	_, err = subscriptions.CreateSubscription(ctx, &pubsubpb.Subscription{
		Name: name, Topic: topic, PushConfig: push, AckDeadlineSeconds: int32(ackDeadline / time.Second),
	})
	if status.Code(err) == codes.AlreadyExists {
		err = subscriptions.ModifyPushConfig(ctx, &pubsubpb.ModifyPushConfigRequest{Subscription: name, PushConfig: push})
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", name, err)
	}
	return nil
}
