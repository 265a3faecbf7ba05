package main

import (
	"context"
	"path/filepath"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/cmd/internal/stores"
)

type migrateCommand struct {
	From          string `required:"" placeholder:"STORE" help:"A data folder or a Redis URL. Stop every node that uses it."`
	To            string `required:"" placeholder:"STORE" help:"Likewise. It must hold no a2apush data."`
	RedisVolatile bool   `help:"Accept a target Redis that has no append-only file or may evict keys."`
	RedisReplicas *int   `placeholder:"N" help:"Replicas of the target that must have each write."`
}

func (c *migrateCommand) Run(ctx context.Context) error {
	options := a2apush.Options{RedisVolatile: c.RedisVolatile, RedisReplicas: c.RedisReplicas, Logger: quietLogger()}
	from, to := stores.At(options, c.From), stores.At(options, c.To)
	report, err := stores.Migrate(ctx, from, to)
	if err != nil {
		return err
	}
	say("Copied and verified %d records, %d index entries and %d counters (%d bytes, digest %s).",
		report.Records, report.Entries, report.Counters, report.Bytes, report.Digest)
	say("The source is unchanged. Do not serve both, or waiting events go out twice.")

	next, key := "a2apush serve --redis URL", "KEY"
	if to.Redis == "" {
		next = "a2apush serve --data " + shellWord(to.Data)
	}
	if _, err := a2apush.ReadSecret(from.Data, a2apush.MasterKeyFile); err == nil && from.Redis == "" {
		if to.Redis == "" {
			say("The master key was copied too.")
			say("Next: %s", next)
			return nil
		}
		key = `"$(cat ` + shellWord(filepath.Join(from.Data, a2apush.MasterKeyFile)) + `)"`
	}
	say("Secrets are still encrypted under the same master key: keep it, and give it to every node.")
	say("Next: A2APUSH_MASTER_KEY=%s %s", key, next)
	return nil
}
