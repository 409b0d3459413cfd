package cloud

import (
	"context"
	"fmt"
	"sync"
	"time"

	credentials "cloud.google.com/go/iam/credentials/apiv1"
	"cloud.google.com/go/iam/credentials/apiv1/credentialspb"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// An ID token lives an hour, so a reused one outlasts the longest call.
	tokenReuse      = 20 * time.Minute
	maxCachedTokens = 4096
)

// IDTokens mints ID tokens through IAM Credentials and keeps them, in memory
// only, for the first third of their life.
type IDTokens struct {
	emulatorHost string
	now          func() time.Time
	cache        *lru.Cache[string, mintedToken]
	minting      singleflight.Group

	mu     sync.Mutex
	client *credentials.IamCredentialsClient
}

type mintedToken struct {
	token string
	at    time.Time
}

// NewIDTokens returns a token source. It makes its client, and so looks for
// credentials, only when the first token is requested.
func NewIDTokens(emulatorHost string) *IDTokens {
	cache, _ := lru.New[string, mintedToken](maxCachedTokens) // fails only for a size below one
	return &IDTokens{
		emulatorHost: emulatorHost,
		cache:        cache,
		// Wall time, because the monotonic clock can stop while an instance is suspended.
		now: func() time.Time { return time.Now().Round(0) },
	}
}

// IDToken returns a token of serviceAccount for audience. Concurrent calls for
// the same token share one request.
func (t *IDTokens) IDToken(ctx context.Context, serviceAccount, audience string) (string, error) {
	key := serviceAccount + " " + audience
	if token, ok := t.cached(key); ok {
		return token, nil
	}
	minted := t.minting.DoChan(key, func() (any, error) {
		if token, ok := t.cached(key); ok {
			return token, nil
		}
		// Others may be waiting, so the request goes on even if its first caller gives up.
		requested := t.now()
		token, err := t.mint(context.WithoutCancel(ctx), serviceAccount, audience)
		if err == nil {
			t.cache.Add(key, mintedToken{token, requested})
		}
		return token, err
	})
	select {
	case result := <-minted:
		token, _ := result.Val.(string)
		return token, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *IDTokens) cached(key string) (string, bool) {
	minted, ok := t.cache.Get(key)
	return minted.token, ok && t.now().Sub(minted.at) < tokenReuse
}

func (t *IDTokens) mint(ctx context.Context, serviceAccount, audience string) (string, error) {
	client, err := t.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("creating the IAM Credentials client: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := client.GenerateIdToken(ctx, &credentialspb.GenerateIdTokenRequest{
		Name:         "projects/-/serviceAccounts/" + serviceAccount,
		Audience:     audience,
		IncludeEmail: true,
	}, shortRetry())
	if err != nil {
		return "", fmt.Errorf("minting an ID token for %s: %w", serviceAccount, err)
	}
	return response.GetToken(), nil
}

func (t *IDTokens) connect(ctx context.Context) (*credentials.IamCredentialsClient, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client != nil {
		return t.client, nil
	}
	options, err := ClientOptions(t.emulatorHost)
	if err != nil {
		return nil, err
	}
	t.client, err = credentials.NewIamCredentialsClient(ctx, options...)
	return t.client, err
}

// Close closes the connection, if one was made.
func (t *IDTokens) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		return nil
	}
	return t.client.Close()
}
