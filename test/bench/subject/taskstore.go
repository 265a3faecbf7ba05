package subject

import (
	"context"
	"sync"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
)

// TaskStore is where the SDK's server keeps its tasks.
type TaskStore int

// The task stores.
const (
	// Shipped is the SDK's only store, which copies the whole task at every event.
	Shipped TaskStore = iota
	// Lean copies nothing. It keeps an upstream agent with long tasks from using up the cores.
	Lean
)

func (t TaskStore) open() taskstore.Store {
	if t == Lean {
		return &leanStore{tasks: map[sdk.TaskID]taskstore.StoredTask{}}
	}
	return taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: a2asrv.NewTaskStoreAuthenticator()})
}

type leanStore struct {
	mu    sync.Mutex
	tasks map[sdk.TaskID]taskstore.StoredTask
}

func (s *leanStore) Create(ctx context.Context, task *sdk.Task) (taskstore.TaskVersion, error) {
	return s.Update(ctx, &taskstore.UpdateRequest{Task: task})
}

func (s *leanStore) Update(_ context.Context, update *taskstore.UpdateRequest) (taskstore.TaskVersion, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.tasks[update.Task.ID].Version + 1
	s.tasks[update.Task.ID] = taskstore.StoredTask{Task: update.Task, Version: version}
	return version, nil
}

func (s *leanStore) Get(_ context.Context, id sdk.TaskID) (*taskstore.StoredTask, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, found := s.tasks[id]
	if !found {
		return nil, sdk.ErrTaskNotFound
	}
	return &stored, nil
}

func (*leanStore) List(context.Context, *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	return nil, sdk.ErrUnsupportedOperation
}
