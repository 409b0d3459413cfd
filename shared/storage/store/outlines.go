package store

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// MaxOutlinedPayload is the largest body or data that an outline holds whole.
const MaxOutlinedPayload = 4 << 10

// Outline is enough of a trigger's target to show, check and compare it,
// without the payload that makes it large.
type Outline struct {
	Tenant  string
	Trigger string
	Origin  string

	// Redacted is the JSON of what a viewer may see.
	Redacted []byte `table:"column=Shown"`
	// Abridged is the result of Abridge, sealed.
	Abridged []byte
	// TargetBytes is the size of the whole sealed target.
	TargetBytes int
	// Written is when the target last changed, if that is known.
	Written time.Time
}

// Outlines is keyed as Targets is.
var Outlines = table.Define[Outline]("Outlines", 3)

// NewOutline outlines an abridged target. PutTarget gives it its key.
func NewOutline(s *seal.Sealer, tenant string, abridged target.Target, targetBytes int) (*Outline, error) {
	shown, err := wire.Encode(abridged.WithoutSecrets())
	if err != nil {
		return nil, fmt.Errorf("encode outline: %w", err)
	}
	sealed, err := SealTarget(s, tenant, abridged)
	return &Outline{Redacted: shown, Abridged: sealed, TargetBytes: targetBytes}, err
}

// Bytes is the outline's size.
func (o *Outline) Bytes() int { return len(o.Redacted) + len(o.Abridged) }

// Target returns what a viewer may see.
func (o *Outline) Target() (t target.Target, err error) {
	err = json.Unmarshal(o.Redacted, &t)
	return t, err
}

const digestPrefix = "digest of a payload:"

// Abridge replaces a large payload by its digest, so two abridged targets are
// equal when the whole ones are. The digest is keyed and never shown, so no
// payload can pass for one.
func Abridge(s *seal.Sealer, tenant string, t target.Target) target.Target {
	return t.MapPayload(func(p target.Payload) target.Payload {
		if p.Size() <= MaxOutlinedPayload {
			return p
		}
		if len(p.Binary) > 0 {
			return target.Payload{Binary: []byte(digest(s, tenant, p.Binary))}
		}
		return target.Payload{Text: digest(s, tenant, []byte(p.Text))}
	})
}

// IsAbridged reports whether t has a digest in place of its payload.
func IsAbridged(s *seal.Sealer, tenant string, t target.Target) bool {
	p := t.Payload()
	if p.Size() > MaxOutlinedPayload {
		return false
	}
	sum, mac, _ := strings.Cut(p.Text+string(p.Binary), " mac ")
	return strings.HasPrefix(sum, digestPrefix) && s.Verify("payload/"+tenant, sum, mac)
}

func digest(s *seal.Sealer, tenant string, payload []byte) string {
	sum := fmt.Sprintf("%s%x", digestPrefix, sha256.Sum256(payload))
	return sum + " mac " + s.MAC("payload/"+tenant, sum)
}
