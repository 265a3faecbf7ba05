package push

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/push/signature"
)

// challengeLifetime is how long after a webhook was set its handshake can still verify it.
const challengeLifetime = 10 * time.Minute

// roomPause is how often a challenge asks whether this node has room for it.
const roomPause = 50 * time.Millisecond

type challengeBody struct {
	Type      string `json:"type"`
	Challenge string `json:"challenge"`
	TaskID    string `json:"task_id,omitempty"`
}

func (p *Pusher) echo(ctx context.Context, draft *Draft) error {
	if err := p.admitChallenge(ctx, draft); err != nil {
		return err
	}
	return p.challenge(ctx, draft, challengeBody{Type: signature.TypeDigitChallenge}, judgeEcho)
}

// Confirm runs the [Handshake] of a webhook that was installed from draft, and returns the
// webhook as the handshake leaves it. With any other challenge it returns installed. If this node
// has no room to send the handshake, it fails with a [*limits.Error] and the webhook stays unverified.
func (p *Pusher) Confirm(ctx context.Context, draft *Draft, installed *Webhook) (*Webhook, error) {
	if draft.profile.Challenge != Handshake {
		return installed, nil
	}
	ctx = context.WithoutCancel(ctx) // The webhook is saved, so a caller that hangs up must not leave it half set.
	result := *installed
	body := challengeBody{Type: signature.TypeWebhookVerify, TaskID: cmp.Or(draft.config.Alias, draft.config.TaskID)}
	err := p.challenge(ctx, draft, body, judgeHandshake)
	failure, failed := errors.AsType[*delivery.ChallengeError](err)
	if err != nil && !failed {
		return installed, err
	}
	err = p.db.Update(ctx, draft.config.AgentID, func(tx *db.Tx) error {
		w := Get(tx, installed.ID)
		if w == nil || w.Revision != draft.revision || tx.Now().Sub(draft.made) > challengeLifetime {
			result = *installed
			return nil
		}
		if failure == nil {
			w.move(activated)
			w.Verification, w.FailingSince = "", 0
		} else {
			w.Verification = failure.Reason
			w.recordFailure(tx, delivery.Attempt{Reason: failure.Reason, Detail: "handshake: " + failure.Detail})
		}
		p.restart(tx, w)
		result = *w
		return nil
	})
	return &result, err
}

// challenge sends a challenge that has been admitted. It fails with a [*delivery.ChallengeError] or errNoRoom.
func (p *Pusher) challenge(ctx context.Context, draft *Draft, body challengeBody, judge func(egress.Response, string) *delivery.ChallengeError) error {
	nonce := make([]byte, 32)
	_, _ = rand.Read(nonce) // it never fails
	body.Challenge = base64.RawURLEncoding.EncodeToString(nonce)
	encoded, _ := json.Marshal(body) // strings always encode

	config := draft.config
	to := recipient{
		profile: draft.profile, target: draft.target, endpoint: draft.endpoint,
		agentID: config.AgentID, taskID: cmp.Or(config.Alias, config.TaskID), token: config.Token, scheme: config.Scheme, credentials: config.Credentials,
	}
	var response egress.Response
	var detail string
	reason, event := delivery.Overloaded, Event{ID: db.NewID("evt", config.AgentID, p.db.Now()), Legacy: true}
	// Nothing retries a challenge later, so it waits a while for room.
	for began, in := time.Now(), lanesOf(&to, classOf(draft.counted.taker, false)); ; time.Sleep(min(roomPause, draft.profile.Timeout)) {
		if p.inFlight.acquire(in, p.options.Egress.Capacity()) {
			response, reason, detail = p.post(ctx, &to, event, encoded, new(int))
			p.inFlight.release(in)
		}
		if reason != delivery.Overloaded {
			break
		}
		if ctx.Err() != nil || time.Since(began) > draft.profile.Timeout {
			p.refundChallenge(context.WithoutCancel(ctx), draft)
			return errNoRoom
		}
	}
	if reason != "" {
		return &delivery.ChallengeError{Reason: reason, Detail: detail}
	}
	if failure := judge(response, body.Challenge); failure != nil {
		return failure
	}
	if !p.exempt(ctx, draft.target) {
		p.markAccepted(ctx, draft.target.Host, func(tx *db.Tx) { failedChallenges.Refund(tx, draft.counted.taker) })
	}
	return nil
}

func judgeHandshake(response egress.Response, challenge string) *delivery.ChallengeError {
	if response.Status != http.StatusOK {
		return &delivery.ChallengeError{Reason: delivery.StatusReason(response.Status), Detail: "the answer must have status 200"}
	}
	if reason, detail := cutOff(response, maxAnswer); reason != "" {
		return &delivery.ChallengeError{Reason: reason, Detail: detail}
	}
	if mediaType, _, _ := mime.ParseMediaType(response.ContentType); mediaType != plainJSON {
		return &delivery.ChallengeError{Reason: delivery.BadHeader, Detail: "the answer must have Content-Type: application/json"}
	}
	if members := echoed(response.Body, challenge); members != 1 {
		return &delivery.ChallengeError{Reason: delivery.NoEcho, Detail: `the answer must be exactly {"challenge":"<the same value>"}`}
	}
	return nil
}

func judgeEcho(response egress.Response, challenge string) *delivery.ChallengeError {
	if reason, detail := judgeAnswer(response, true); reason != "" {
		return &delivery.ChallengeError{Reason: reason, Detail: detail}
	}
	// An endpoint that mirrors every request has shown nothing.
	var mirrored challengeBody
	if echoed(response.Body, challenge) == 0 || json.Unmarshal(response.Body, &mirrored) == nil && mirrored.Type == signature.TypeDigitChallenge {
		return &delivery.ChallengeError{Reason: delivery.NoEcho, Detail: `the answer must be {"challenge":"<the same value>"}`}
	}
	return nil
}

// echoed returns how many members the answer has, or 0 unless it holds the challenge.
func echoed(answer []byte, challenge string) int {
	var members map[string]json.RawMessage
	var value string
	if json.Unmarshal(answer, &members) != nil || json.Unmarshal(members["challenge"], &value) != nil || value != challenge {
		return 0
	}
	return len(members)
}
