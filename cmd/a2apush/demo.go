package main

import (
	"context"
	"os"

	"github.com/a2apush/a2apush/cmd/internal/demo"
)

type demoCommand struct {
	Redis redisFlags `embed:""`
}

func (c *demoCommand) Run(ctx context.Context) error {
	return withKeyAdvice(demo.Run(ctx, c.Redis.options(), os.Stdout))
}
