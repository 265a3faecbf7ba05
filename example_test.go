package a2apush_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush"
)

// greeter is an ordinary a2a-go executor.
type greeter struct{}

func (greeter) Execute(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		fmt.Println("working for", task.User.Name)
		if yield(a2a.NewArtifactEvent(task, a2a.NewTextPart("Hello, "+task.User.Name)), nil) {
			yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

func (greeter) Cancel(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCanceled, nil), nil)
	}
}

// An a2a-go agent keeps its executor and its authentication, and gains durable, signed pushes.
func Example() {
	data, _ := os.MkdirTemp("", "a2apush")
	defer os.RemoveAll(data)

	server, err := a2apush.New(context.Background(), a2apush.Options{
		Executor: greeter{},
		Card:     &a2a.AgentCard{Name: "Greeter", Description: "Says hello.", Version: "1.0.0"},
		Authenticate: func(r *http.Request) (*a2asrv.User, error) {
			if r.Header.Get("Authorization") != "Bearer secret" {
				return nil, errors.New("unknown token")
			}
			return &a2asrv.User{Name: "ada"}, nil
		},
		Data: data,
	})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	go server.Run(context.Background())

	// A real program passes server.Handler() to http.ListenAndServe.
	for _, token := range []string{"secret", "guess"} {
		request := httptest.NewRequest(http.MethodPost, "/a2a?A2A-Version=1.0", strings.NewReader(`{"jsonrpc":"2.0","id":1,
			"method":"SendMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"Hi"}]}}}`))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		answer := httptest.NewRecorder()
		server.Handler().ServeHTTP(answer, request)
		fmt.Println(answer.Code, strings.Contains(answer.Body.String(), "Hello, ada"))
	}
	// Output:
	// working for ada
	// 200 true
	// 401 false
}
