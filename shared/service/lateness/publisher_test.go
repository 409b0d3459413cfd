package lateness_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func TestConcurrentRequestsShareAMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batchesPerMessage := make(chan int, 10)
		publisher := &lateness.Publisher{Send: func(_ context.Context, message []byte) error {
			batchesPerMessage <- bytes.Count(message, []byte(`"shard"`))
			return nil
		}}
		for id := range int64(6) {
			go publisher.Publish(t.Context(), []*store.EventBatch{{Pool: "default", ID: id}})
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		if got := []int{<-batchesPerMessage, <-batchesPerMessage}; !slices.Equal(got, []int{1, 5}) || len(batchesPerMessage) > 0 {
			t.Errorf("messages held %v event batches; want the first at once and the rest together", got)
		}
	})
}
