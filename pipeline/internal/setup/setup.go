// Package setup checks that NATS and Redis can be used, creates a namespace's streams, and names its subjects.
package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/source"
	"github.com/tallyline/tallyline/schema"
)

const (
	defaultClusterReplicas = 3
	// NATS reserves max_bytes in advance, so the control stream has a limit only if the account requires one.
	controlMaxBytes = 16 << 20
)

// The JetStream errors that a retry does not resolve.
const (
	codeSubjectsOverlap  jetstream.ErrorCode = 10065
	codeClusterRequired  jetstream.ErrorCode = 10074
	codeStorageExceeded  jetstream.ErrorCode = 10047
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeTooManyStreams   jetstream.ErrorCode = 10027
)

var remedies = map[jetstream.ErrorCode]string{
	codeSubjectsOverlap:  "name the stream that has those subjects in source.streams, or choose another namespace",
	codeClusterRequired:  "set source.replicas to 1",
	codeStorageExceeded:  "give JetStream more storage, or lower source.max_bytes",
	codeMaxBytesRequired: "set source.max_bytes",
	codeTooManyStreams:   "raise the account's limit on streams",
}

// ErrSetup means that NATS is not set up in a way that the worker can use.
var ErrSetup = errors.New("NATS cannot be used as it is")

// PrepareServers checks both servers, and creates or updates the namespace's own streams.
func PrepareServers(ctx context.Context, js jetstream.JetStream, db *store.Store, config *schema.Config) error {
	if !js.Conn().IsConnected() {
		return nats.ErrDisconnected
	}
	if err := checkNATSVersion(js.Conn().ConnectedServerVersion()); err != nil {
		return err
	}
	if err := db.CheckServer(ctx); err != nil {
		return err
	}
	if err := prepareEventStreams(ctx, js, config); err != nil {
		return err
	}
	return prepareControlStream(ctx, js, config)
}

func checkNATSVersion(version string) error {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err != nil || major < 2 || major == 2 && minor < 10 {
		return fmt.Errorf("%w: nats-server %s is too old; use 2.10 or later", ErrSetup, version)
	}
	return nil
}

func prepareEventStreams(ctx context.Context, js jetstream.JetStream, config *schema.Config) error {
	if len(config.Source.Streams) == 0 {
		subject := GetEventsSubject(config.Namespace)
		return ensureStream(ctx, js, config, jetstream.StreamConfig{
			Name:        config.OwnStream(),
			Description: "Tallyline's events",
			Subjects:    []string{subject, subject + ".>"},
			MaxBytes:    config.Source.MaxBytes,
		})
	}
	for _, name := range config.Source.Streams {
		if err := checkUserStream(ctx, js, config, name); err != nil {
			return err
		}
	}
	return nil
}

func prepareControlStream(ctx context.Context, js jetstream.JetStream, config *schema.Config) error {
	desired := jetstream.StreamConfig{
		Name:        GetControlStreamName(config.Namespace),
		Description: "Tallyline's commands and markers",
		Subjects:    []string{GetControlPrefix(config.Namespace) + ">"},
		AllowRollup: true,
	}
	return ensureInternalStream(ctx, js, config, desired, controlMaxBytes)
}

// ensureInternalStream is ensureStream, with maxBytes as the size limit only if the account requires one.
func ensureInternalStream(
	ctx context.Context, js jetstream.JetStream, config *schema.Config, desired jetstream.StreamConfig, maxBytes int64,
) error {
	err := ensureStream(ctx, js, config, desired)
	if getErrorCode(err) == codeMaxBytesRequired {
		desired.MaxBytes = maxBytes
		return ensureStream(ctx, js, config, desired)
	}
	return err
}

func checkUserStream(ctx context.Context, js jetstream.JetStream, config *schema.Config, name string) error {
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("%w: the stream %s does not exist; create it, or take it out of source.streams",
			ErrSetup, name)
	}
	if err != nil {
		return wrapStreamError(name, err)
	}
	return CheckStreamConfig(&stream.CachedInfo().Config, config)
}

// ensureStream creates the stream if it is absent, and otherwise updates its size limit and replica count.
func ensureStream(
	ctx context.Context, js jetstream.JetStream, config *schema.Config, desired jetstream.StreamConfig,
) error {
	desired.Replicas = config.Source.Replicas
	stream, err := js.Stream(ctx, desired.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return createStream(ctx, js, desired)
	}
	if err != nil {
		return wrapStreamError(desired.Name, err)
	}
	info := stream.CachedInfo()
	if desired.Name != config.OwnStream() { // no setting limits the control stream, so an operator's limit stays
		desired.MaxBytes = max(0, info.Config.MaxBytes)
	}
	return updateStream(ctx, js, info, desired)
}

// createStream creates a stream that rejects publishers when it is full, and never discards a message.
func createStream(ctx context.Context, js jetstream.JetStream, desired jetstream.StreamConfig) error {
	desired.Discard = jetstream.DiscardNew
	desired.Metadata = map[string]string{source.IDMetadataKey: rand.Text()}
	mayBeClustered := js.Conn().ConnectedClusterName() != "" || js.Options().Domain != ""
	usesDefaultReplicas := desired.Replicas == 0 && mayBeClustered
	if usesDefaultReplicas {
		desired.Replicas = defaultClusterReplicas
	}
	_, err := js.CreateStream(ctx, desired)
	if usesDefaultReplicas && getErrorCode(err) == codeClusterRequired { // a lone leaf node has a cluster name
		desired.Replicas = 1
		_, err = js.CreateStream(ctx, desired)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil // another process created it concurrently
	}
	return wrapStreamError(desired.Name, err)
}

func updateStream(
	ctx context.Context, js jetstream.JetStream, info *jetstream.StreamInfo, desired jetstream.StreamConfig,
) error {
	updated := info.Config
	replicasMatch := desired.Replicas == 0 || desired.Replicas == updated.Replicas
	if replicasMatch && max(0, updated.MaxBytes) == desired.MaxBytes {
		return nil
	}
	if desired.MaxBytes > 0 && info.State.Bytes > uint64(desired.MaxBytes) { // the server would discard messages
		return fmt.Errorf("%w: the stream %s holds %d bytes, more than source.max_bytes; "+
			"raise that, or shrink the stream first with source.retain", ErrSetup, desired.Name, info.State.Bytes)
	}
	updated.MaxBytes = desired.MaxBytes
	if desired.Replicas > 0 {
		updated.Replicas = desired.Replicas
	}
	_, err := js.UpdateStream(ctx, updated)
	return wrapStreamError(desired.Name, err)
}

// wrapStreamError adds the stream's name to err, and ErrSetup if a retry cannot resolve err.
func wrapStreamError(stream string, err error) error {
	remedy := remedies[getErrorCode(err)]
	switch {
	case err == nil:
		return nil
	case remedy != "":
		return fmt.Errorf("%w: the stream %s: %w; %s", ErrSetup, stream, err, remedy)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fmt.Errorf("%w: the stream %s: %w", ErrSetup, stream, err)
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("the stream %s: JetStream does not answer "+
			"(is nats-server running with --jetstream? is source.domain right?): %w", stream, err)
	default:
		return fmt.Errorf("the stream %s: %w", stream, err)
	}
}

func getErrorCode(err error) jetstream.ErrorCode {
	if apiError, ok := errors.AsType[*jetstream.APIError](err); ok {
		return apiError.ErrorCode
	}
	return 0
}
