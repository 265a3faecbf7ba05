package a2a

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/push"
)

// CreateConfig sets a push config on a task.
func (s *Service) CreateConfig(ctx context.Context, caller *auth.Caller, config *sdk.PushConfig) (*Config, error) {
	task, err := s.find(ctx, caller, config.Tenant, config.TaskID)
	if err := cmp.Or(err, caller.Require(auth.Pending)); err != nil {
		return nil, err
	}
	kind, err := s.kindOf(task)
	if err != nil {
		return nil, err
	}
	stored, err := s.Admit(ctx, caller, task)
	if err != nil {
		return nil, err
	}
	defer stored()
	w, err := kind.Configure(ctx, caller, task, config)
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, caller, task, w)
}

// GetConfig returns a push config. With no config id, which 0.3 allows, it returns the first.
func (s *Service) GetConfig(ctx context.Context, caller *auth.Caller, req *sdk.GetTaskPushConfigRequest) (*Config, error) {
	task, err := s.find(ctx, caller, req.Tenant, req.TaskID)
	if err != nil {
		return nil, err
	}
	var hooks []tasklog.Hook
	if i := task.HookIndex(req.ID); i >= 0 {
		hooks = task.Webhooks[i : i+1]
	} else if req.ID == "" {
		hooks = task.Webhooks
	}
	configs, err := s.describeAll(ctx, caller, task, hooks)
	if err != nil {
		return nil, err
	}
	if len(configs) == 0 {
		return nil, sdk.NewError(sdk.ErrTaskNotFound, "the task has no such push config")
	}
	return configs[0], nil
}

// ListConfigs returns a page of a task's push configs, oldest first, and the next page's token.
func (s *Service) ListConfigs(ctx context.Context, caller *auth.Caller, req *sdk.ListTaskPushConfigRequest) (configs []*Config, next string, err error) {
	task, err := s.find(ctx, caller, req.Tenant, req.TaskID)
	if err != nil {
		return nil, "", err
	}
	if req.PageToken != "" && db.AgentOf(req.PageToken) != caller.AgentID {
		return nil, "", apierr.InvalidParams("pageToken", "is not a token that this server gave")
	}
	hooks := slices.DeleteFunc(task.Webhooks, func(hook tasklog.Hook) bool { return hook.WebhookID <= req.PageToken })
	slices.SortFunc(hooks, func(a, b tasklog.Hook) int { return strings.Compare(a.WebhookID, b.WebhookID) })
	if req.PageSize > 0 && len(hooks) > req.PageSize {
		hooks, next = hooks[:req.PageSize], hooks[req.PageSize-1].WebhookID
	}
	configs, err = s.describeAll(ctx, caller, task, hooks)
	return configs, next, err
}

// DeleteConfig removes a push config. Removing one that is not there succeeds.
func (s *Service) DeleteConfig(ctx context.Context, caller *auth.Caller, req *sdk.DeleteTaskPushConfigRequest) error {
	task, err := s.find(ctx, caller, req.Tenant, req.TaskID)
	if err := cmp.Or(err, caller.Require(auth.Pending)); err != nil {
		return err
	}
	return s.db.Update(ctx, caller.AgentID, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		if current := tasklog.Load(tx, task.ID); current != nil {
			current.Detach(tx, req.ID)
		}
		return nil
	})
}

func (s *Service) describeAll(ctx context.Context, caller *auth.Caller, task *tasklog.Task, hooks []tasklog.Hook) ([]*Config, error) {
	ids := make([]string, len(hooks))
	for i, hook := range hooks {
		ids[i] = hook.WebhookID
	}
	webhooks, err := s.pusher.Read(ctx, caller.AgentID, ids...)
	if err != nil {
		return nil, err
	}
	configs := make([]*Config, len(webhooks))
	for i, w := range webhooks {
		if configs[i], err = s.describe(ctx, caller, task, w); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

func (s *Service) describe(ctx context.Context, caller *auth.Caller, task *tasklog.Task, w *push.Webhook) (*Config, error) {
	config := &Config{PushConfig: &sdk.PushConfig{TaskID: task.TaskInfo().TaskID, ID: w.ConfigID, URL: w.URL}}
	if w.Scheme != "" {
		config.Auth = &sdk.PushAuthInfo{Scheme: w.Scheme}
	}
	if slices.Contains(caller.Extensions, VerifyExtension) {
		if kind, err := s.kindOf(task); err == nil && kind.Profile().Challenge != push.NoChallenge {
			config.Verified, config.Verification = new(!w.Unverified()), w.Verification
		}
	}
	if slices.Contains(caller.Extensions, HealthExtension) {
		health, err := s.pusher.Health(ctx, w)
		if err != nil {
			return nil, err
		}
		config.Delivery = &health
	}
	return config, nil
}
