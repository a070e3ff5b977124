package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/importer"
	"github.com/tallyline/tallyline/internal/fileimport/infer"
	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/pipeline/internal/setup"
)

// The types for reading files, in any format that `worker publish` takes.
type (
	// Spelling decides the cells that a table leaves ambiguous: Decimal is "point" or "comma", and DateOrder is
	// "dmy" or "mdy". Either may be empty.
	Spelling = records.Spelling
	// Guess is a configuration in YAML, with the Findings that explain it.
	Guess = infer.Guess
	// PublishResult counts a file's events that are Stored now, and those of them that were stored Before the call.
	PublishResult = importer.Result
)

// PublishOptions has the flags of `worker publish`.
type PublishOptions struct {
	Subject  string // default: source.subject, or else NAMESPACE.events
	Again    bool   // PublishFile sends a file that has been published before
	Spelling Spelling
}

// completeOptions adds spelling to options, and lets the end of ctx stop the reading.
func completeOptions(ctx context.Context, options records.Options, spelling Spelling) (records.Options, error) {
	options.Spelling = spelling
	options.Progress = func(int64, int64) error { return ctx.Err() }
	if err := spelling.Validate(); err != nil {
		return options, usage.Classify(usage.Err, err)
	}
	return options, nil
}

// InferConfig guesses a configuration that works on the sample at path, as `worker init` does. It uses no server.
func InferConfig(ctx context.Context, path string, spelling Spelling) (*Guess, error) {
	options, err := completeOptions(ctx, records.Options{}, spelling)
	if err != nil {
		return nil, err
	}
	return infer.FromFile(path, infer.Options{Now: time.Now(), Reading: options})
}

// AddFile calls Add with each event in the file at path, and returns notes on how the file was read.
func (r *DryRun) AddFile(ctx context.Context, path string, spelling Spelling) (notes []string, err error) {
	options, err := completeOptions(ctx, records.OptionsFor(r.config), spelling)
	if err != nil {
		return nil, err
	}
	return records.ForEachEvent(ctx, path, options, r.Add)
}

// PublishFile sends those events of the regular file at path that no earlier call or `worker publish` has stored.
// After an error, the same call resumes.
func (c *Client) PublishFile(ctx context.Context, path string, options PublishOptions) (PublishResult, error) {
	sender, reading, err := c.openImporter(ctx, options)
	if err != nil {
		return PublishResult{}, err
	}
	file, err := importer.Open(path, reading)
	if err != nil {
		return PublishResult{}, fmt.Errorf("%w; nothing was sent", err)
	}
	defer file.Close()
	if file.IsPipe() {
		return PublishResult{}, usage.Errorf("%s is not a regular file; the package publish sends a stream of events", path)
	}
	if file.Records.Count == 0 {
		return PublishResult{}, nil
	}
	return sender.Import(ctx, file, options.Again)
}

// FollowFile is PublishFile, and then sends each line that is appended, through rotation and truncation.
// It returns nil when ctx ends.
func (c *Client) FollowFile(ctx context.Context, path string, options PublishOptions) error {
	if options.Again {
		return usage.Errorf("FollowFile does not take PublishOptions.Again")
	}
	sender, reading, err := c.openImporter(ctx, options)
	if err != nil {
		return err
	}
	err = sender.Follow(ctx, path, reading, importer.FollowObserver{
		OnNotice: func(message string) { c.log.Warn().Str("file", path).Msg(message) },
		OnImport: func(string, importer.Result) {},
		OnIdle:   func(context.Context) error { return nil },
	})
	if ctx.Err() != nil && !errors.Is(err, importer.ErrCannotResume) {
		return nil
	}
	return err
}

func (c *Client) openImporter(
	ctx context.Context, options PublishOptions,
) (*importer.Importer, records.Options, error) {
	reading, err := completeOptions(ctx, records.OptionsFor(c.config), options.Spelling)
	if err != nil {
		return nil, reading, err
	}
	if err := setup.PrepareServers(ctx, c.js, c.db, c.config); err != nil {
		return nil, reading, err
	}
	if options.Subject == "" {
		options.Subject, err = setup.ResolvePublishSubject(ctx, c.js, c.config)
		if err != nil {
			return nil, reading, err
		}
	}
	target, err := importer.FindTarget(ctx, c.js, c.config, options.Subject)
	if err != nil {
		return nil, reading, err
	}
	reading.MaxBytes = target.MaxEventBytes
	sender, err := importer.New(ctx, target, c.config.Namespace)
	return sender, reading, err
}
