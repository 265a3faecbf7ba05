package tasklog

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/store"
)

// A task stands in its scope's list and, unless it is the founder, in its context's, under its state
// and by time. A page merges one range for each state, and each range has a counter of the same name.

const (
	defaultPageSize = 50
	maxPageSize     = wire.MaxPageSize
)

// states holds the unfinished states first. A state's place is stored, and must not change.
var states = [...]sdk.TaskState{
	sdk.TaskStateSubmitted, sdk.TaskStateWorking, sdk.TaskStateInputRequired, sdk.TaskStateAuthRequired,
	sdk.TaskStateCompleted, sdk.TaskStateCanceled, sdk.TaskStateFailed, sdk.TaskStateRejected,
}

const unfinishedStates = 4

func listOf(scope, contextID string) string {
	if contextID == "" {
		return "tasks:" + scope + ":"
	}
	return "context:" + scope + ":" + db.Digest(contextID) + ":"
}

func stateList(list string, state sdk.TaskState) string {
	i := slices.Index(states[:], state)
	return list + "01234567"[i:i+1] + ":"
}

func stateLists(list string, of []sdk.TaskState) []string {
	lists := make([]string, len(of))
	for i, state := range of {
		lists[i] = stateList(list, state)
	}
	return lists
}

// listing is where a task stands in its lists. The zero value is nowhere.
type listing struct {
	state sdk.TaskState
	place string
}

func (t *Task) listPlace() string { return db.Stamp(time.UnixMilli(t.Time)) + t.ID }

func (t *Task) listing() listing {
	if !t.Visible() {
		return listing{}
	}
	return listing{t.State, t.listPlace()}
}

// relist moves the task in each of its lists.
func (t *Task) relist(tx *db.Tx, from, to listing) {
	move(tx, listOf(t.Scope, ""), from, to)
	if !t.Founder {
		move(tx, listOf(t.Scope, t.ContextID), from, to)
	}
}

func move(tx *db.Tx, list string, from, to listing) {
	write := func(at listing, entry func(string), delta int64) {
		if at == (listing{}) {
			return
		}
		prefix := stateList(list, at.state)
		entry(prefix + at.place)
		if from.state != to.state {
			tx.Add(prefix, delta)
		}
	}
	write(from, tx.Remove, -1)
	write(to, tx.Insert, 1)
}

// Page is the result of ListTasks.
type Page struct {
	Tasks         []*Snapshot
	NextPageToken string
	PageSize      int
	TotalSize     int
}

// EachOpen visits the unfinished tasks that an agent has made at the server's endpoint and its upstreams'.
func EachOpen(ctx context.Context, database *db.DB, agentID string, visit func(*Task)) error {
	scopes, err := HostedScopes(ctx, database, agentID)
	if err != nil {
		return err
	}
	for _, list := range (Query{Scopes: scopes}).listsIn(states[:unfinishedStates]) {
		for page, more := (db.Page{Prefix: list, Limit: maxPageSize}), true; more; {
			places, err := database.List(ctx, agentID, page)
			if err != nil {
				return err
			}
			ids := make([]string, len(places))
			for i, place := range places {
				ids[i], page.After = place[db.StampLength:], place
			}
			heads, err := Heads.ReadAll(ctx, database, agentID, ids)
			if err != nil {
				return err
			}
			for _, task := range heads {
				if !task.State.Terminal() {
					visit(task)
				}
			}
			more = len(places) == page.Limit
		}
	}
	return nil
}

// List returns a page of the caller's tasks, most recently updated first. Its cost does
// not depend on how many there are, except that a timestamp filter has to count them.
func List(ctx context.Context, database *db.DB, caller *auth.Caller, req *sdk.ListTasksRequest) (*Page, error) {
	if err := caller.Require(auth.ReadOnly); err != nil {
		return nil, err
	}
	page := &Page{PageSize: cmp.Or(req.PageSize, defaultPageSize)}
	if page.PageSize < 1 || page.PageSize > maxPageSize {
		return nil, apierr.InvalidParams("pageSize", "must be from 1 to %d", maxPageSize)
	}
	after, err := parsePageToken(req.PageToken)
	if err != nil {
		return nil, err
	}
	if req.Status != sdk.TaskStateUnspecified && !slices.Contains(states[:], req.Status) {
		return nil, apierr.InvalidParams("status", "is not a task state")
	}
	query := Query{AgentID: caller.AgentID, Scopes: []string{caller.Scope}, State: req.Status, ContextID: req.ContextID}
	ranges, err := rangesOf(ctx, database, query, after, req.StatusTimestampAfter, page)
	if err != nil {
		return nil, err
	}
	founder, err := query.founder(ctx, database)
	if err != nil {
		return nil, err
	}
	found, err := database.Scan(ctx, ranges...)
	if err != nil {
		return nil, err
	}
	var places []string // a stamp and an id
	if since := req.StatusTimestampAfter; founder != nil && (since == nil || !time.UnixMilli(founder.Time).Before(*since)) {
		places = founder.placesAfter(after)
		page.TotalSize++
	}
	for _, names := range found {
		for _, name := range names {
			places = append(places, placeIn(name))
		}
	}
	slices.SortFunc(places, newestFirst)
	places, next := db.CutPage(places, page.PageSize)
	page.NextPageToken = pageToken(next)

	ids := make([]string, 0, len(places))
	for _, place := range places {
		// A task that changed state during the scan can be in two ranges.
		if id := place[db.StampLength:]; len(found) == 1 || !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	page.Tasks, err = readSnapshots(ctx, database, caller, ids, req)
	return page, err
}

// rangesOf returns the ranges that the page comes from, and fills in its total.
func rangesOf(ctx context.Context, database *db.DB, query Query, after string, since *time.Time, page *Page) ([]store.Range, error) {
	lists := query.agentLists()
	counts, err := database.Counters(ctx, query.AgentID, lists...)
	if err != nil {
		return nil, err
	}
	var ranges []store.Range
	for i, list := range lists {
		count := counts[i]
		if count == 0 {
			continue
		}
		r := db.Page{Prefix: list, After: after, Limit: page.PageSize + 1, Reverse: true}.Of(query.AgentID)
		if since != nil {
			r.From = list + db.Stamp(since.Add(999_999)) // stamps are whole milliseconds
			if count, err = database.Count(ctx, store.Range{Owner: r.Owner, From: r.From, To: list + db.End}); err != nil {
				return nil, err
			}
		}
		page.TotalSize += int(count)
		if r.From < r.To {
			ranges = append(ranges, r)
		}
	}
	return ranges, nil
}

func pageToken(place string) string { return base64.RawURLEncoding.EncodeToString([]byte(place)) }

func parsePageToken(token string) (place string, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(token))
	place = string(decoded)
	if err == nil && place == "" {
		return "", nil
	}
	if _, ok := db.ParseStamp(place); err != nil || !ok || len(place) > MaxIDLength || db.AgentOf(place[db.StampLength:]) == "" {
		return "", apierr.InvalidParams("pageToken", "is not a token that this server gave")
	}
	return place, nil
}

func readSnapshots(ctx context.Context, database *db.DB, caller *auth.Caller, ids []string, req *sdk.ListTasksRequest) ([]*Snapshot, error) {
	heads, err := Heads.ReadAll(ctx, database, caller.AgentID, ids)
	if err != nil {
		return nil, err
	}
	snapshots := make([]*Snapshot, 0, len(heads))
	var folds errgroup.Group
	folds.SetLimit(8)
	var large sync.Mutex // One request waits for memory for one task at a time.
	for _, head := range heads {
		if !head.Visible() || req.Status != sdk.TaskStateUnspecified && head.State != req.Status {
			continue // it changed after the scan
		}
		snapshot := head.Snapshot()
		snapshot.View = View{HistoryLength: req.HistoryLength, NoArtifacts: !req.IncludeArtifacts}
		snapshots = append(snapshots, snapshot)
		if snapshot.NeedsLog() {
			folds.Go(func() error {
				if head.LastLarge != 0 {
					large.Lock()
					defer large.Unlock()
				}
				if err := snapshot.CompleteFor(ctx, database, caller, limits.SmallWork); !errors.Is(err, sdk.ErrTaskNotFound) {
					return err
				}
				return nil
			})
		}
	}
	if err := folds.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(snapshots, (*Snapshot).NeedsLog), nil // those removed meanwhile
}
