package access

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/api/idtoken"
	"google.golang.org/api/option"
)

// Identity is what an ID token says of its bearer.
type Identity struct {
	Email         string
	EmailVerified bool
	Expires       time.Time
}

// IDTokenVerifier checks an ID token's signature, issuer, audience and expiry.
type IDTokenVerifier interface {
	Verify(ctx context.Context, token, audience string) (Identity, error)
}

// GoogleIDTokens verifies tokens against Google's public keys, which it fetches
// with client when it first needs them. It looks for no credentials.
func GoogleIDTokens(ctx context.Context, client *http.Client) (IDTokenVerifier, error) {
	validator, err := idtoken.NewValidator(ctx, option.WithHTTPClient(client))
	if err != nil {
		return nil, fmt.Errorf("make the ID token validator: %w", err)
	}
	return google{validator}, nil
}

type google struct{ validator *idtoken.Validator }

func (g google) Verify(ctx context.Context, token, audience string) (Identity, error) {
	payload, err := g.validator.Validate(ctx, token, audience)
	if err != nil {
		return Identity{}, err
	}
	// The validator also accepts Identity-Aware Proxy's tokens.
	if payload.Issuer != "https://accounts.google.com" && payload.Issuer != "accounts.google.com" {
		return Identity{}, fmt.Errorf("the token's issuer is %q", payload.Issuer)
	}
	email, _ := payload.Claims["email"].(string)
	verified, _ := payload.Claims["email_verified"].(bool)
	return Identity{Email: email, EmailVerified: verified && email != "", Expires: time.Unix(payload.Expires, 0).UTC()}, nil
}
