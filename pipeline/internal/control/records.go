package control

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// zoneRules is the TZif data that one view uses for one time zone.
type zoneRules struct {
	TZif []byte `json:"tzif"`
}

func getZoneSubject(view, zone string) string {
	return "zone." + view + "." + strings.ReplaceAll(zone, ".", "_")
}

// GetOrCreateZoneRules returns the rules that view uses for zone. If none are recorded, it records hostRules.
func (l *Log) GetOrCreateZoneRules(ctx context.Context, view, zone string, hostRules []byte) ([]byte, error) {
	create := func() (zoneRules, error) { return zoneRules{TZif: hostRules}, nil }
	stored, err := getOrCreate(ctx, l, getZoneSubject(view, zone), create)
	return stored.TZif, err
}

// DeleteZoneRules deletes the rules that view uses for all zones.
func (l *Log) DeleteZoneRules(ctx context.Context, view string) error {
	return l.purgeSubject(ctx, getZoneSubject(view, "*"))
}

func getIngestIDSubject(ingestDigest string) string { return "ledger-id." + ingestDigest }

// GetOrCreateIngestID returns the IngestID of the ledger with ingestDigest. If none is recorded, it records ingestID.
func (l *Log) GetOrCreateIngestID(ctx context.Context, ingestDigest, ingestID string) (string, error) {
	return getOrCreate(ctx, l, getIngestIDSubject(ingestDigest), func() (string, error) { return ingestID, nil })
}

// RecordIngestID records ingestID as that of the ledger with ingestDigest.
func (l *Log) RecordIngestID(ctx context.Context, ingestDigest, ingestID string) error {
	stored, err := l.GetOrCreateIngestID(ctx, ingestDigest, ingestID)
	if err != nil || stored == ingestID {
		return err
	}
	return l.putValue(ctx, getIngestIDSubject(ingestDigest), ingestID)
}

// DeleteIngestID deletes the record of the ledger with ingestDigest.
func (l *Log) DeleteIngestID(ctx context.Context, ingestDigest string) error {
	return l.purgeSubject(ctx, getIngestIDSubject(ingestDigest))
}

func (l *Log) purgeSubject(ctx context.Context, subject string) error {
	return l.stream.Purge(ctx, jetstream.WithPurgeSubject(l.subjectPrefix+subject))
}
