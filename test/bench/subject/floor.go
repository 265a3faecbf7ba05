package subject

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/pushjwt"
	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/test/bench/child"
)

// Floor configures the least that a durable, signed push can cost: one goroutine that wakes,
// appends the event to a file, syncs it, signs it and posts it on an open connection.
type Floor struct {
	Identity    child.Identity
	Data, Token string
	Webhooks    []string
}

type floor struct {
	token    string
	log      *os.File
	signer   *pushjwt.Signer
	webhooks []floorWebhook
	position int
}

type floorWebhook struct {
	url    string
	task   *a2asrv.ExecutorContext
	stream *bufio.ReadWriter
}

// StartFloor connects to each webhook. [Service.Release] then pushes to them.
func (s *Service) StartFloor(config Floor, _ *child.None) error {
	secure, err := config.Identity.TLS()
	if err != nil {
		return err
	}
	f := &floor{token: config.Token}
	if f.signer, err = pushjwt.NewSigner(secure.Certificates[0].PrivateKey.(*ecdsa.PrivateKey)); err != nil {
		return err
	}
	if f.log, err = os.Create(filepath.Join(config.Data, "events")); err != nil {
		return err
	}
	for _, webhook := range config.Webhooks {
		parsed, err := url.Parse(webhook)
		if err != nil {
			return err
		}
		conn, err := tls.Dial("tcp", parsed.Host, secure)
		if err != nil {
			return err
		}
		task := &a2asrv.ExecutorContext{TaskID: sdk.NewTaskID(), ContextID: sdk.NewContextID()}
		f.webhooks = append(f.webhooks, floorWebhook{webhook, task, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))})
	}
	s.floor = f
	return nil
}

func (f *floor) play(burst Burst) error {
	due, padding := time.Now(), Filler(burst.Padding)
	for range burst.Events {
		f.position++
		for _, webhook := range f.webhooks {
			time.Sleep(time.Until(due))
			if err := f.push(webhook, burst.event(webhook.task, f.position, padding)); err != nil {
				return err
			}
			due = due.Add(burst.Every / time.Duration(len(f.webhooks)))
		}
	}
	return nil
}

func (f *floor) push(webhook floorWebhook, event sdk.Event) error {
	body, err := json.Marshal(sdk.StreamResponse{Event: event})
	if err != nil {
		return err
	}
	if _, err := f.log.Write(body); err != nil {
		return err
	}
	if err := f.log.Sync(); err != nil {
		return err
	}
	claims := pushjwt.Claims{Audience: webhook.url, TaskID: string(webhook.task.TaskID), Sequence: uint64(f.position), IssuedAt: time.Now()}
	jwt, err := f.signer.Sign(claims, body)
	if err != nil {
		return err
	}
	request, err := newPush(context.Background(), webhook.url, f.token, body)
	if err != nil {
		return err
	}
	request.Header.Set(signature.HeaderJWT, jwt)
	if err := errors.Join(request.Write(webhook.stream.Writer), webhook.stream.Flush()); err != nil {
		return err
	}
	return accepted(http.ReadResponse(webhook.stream.Reader, request))
}
