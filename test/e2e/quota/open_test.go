package quota

import (
	"sync"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestOpenTasksCountAcrossUpstreams(t *testing.T) {
	t.Parallel()
	upstream := agents.Start(t, agents.Options{SDK: agents.GoV2})
	s := servertest.Start(t, a2apush.Options{
		Limits: a2apush.Limits{OpenTasks: 2}, Upstreams: []a2apush.Upstream{{Name: "a", URL: upstream.URL}, {Name: "b", URL: upstream.URL}},
	})
	a := s.A2A(t, s.NewAgent("caller").Token, servertest.V1)
	b := a
	a.Endpoint, b.Endpoint = s.URL+"/agents/a", s.URL+"/agents/b"
	first := a.Send(say{Text: agents.Ask}).TaskID()
	b.Send(say{Text: agents.Ask}).Must()
	expectRefusal(t, "a third task", b.Send(say{Text: agents.Ask}), "--max-open-tasks")
	a.Send(say{Text: "this one", TaskID: first}).Must()
	b.Send(say{Text: agents.Ask}).Must()
}

func TestBlockingSendsThatArriveTogetherStayWithinTheOpenTasks(t *testing.T) {
	t.Parallel()
	const limit, sent = 5, 40
	outcomes, finish := make(chan string, 2*sent), make(chan struct{})
	s := servertest.Start(t, a2apush.Options{Limits: a2apush.Limits{OpenTasks: limit}, Executor: agents.Plays{OnExecute: func(turn agents.Turn) {
		outcomes <- "started"
		<-finish
		turn.Status(sdk.TaskStateCompleted, "")
	}}})
	c := s.A2A(t, s.NewAgent("caller").Token, servertest.V1)
	var sends sync.WaitGroup
	for range sent {
		sends.Go(func() { outcomes <- c.Send(say{Text: "slow"}).Get("error.message").Str })
	}
	counts := map[string]int{}
	for range sent {
		counts[<-outcomes]++
	}
	close(finish)
	sends.Wait()
	assert.Equal(t, "the outcomes", counts, map[string]int{"started": limit, "over the limit of 5 unfinished tasks for one agent (--max-open-tasks)": sent - limit})
}
