package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/internal/delivery"
)

// explanation is a failure reason in plain words.
type explanation struct {
	// Label fits a table's cell, Meaning says what happened, and Fix what to do.
	Label, Meaning, Fix string
}

var explanations = map[delivery.Reason]explanation{
	delivery.RefusedURL: {
		"Address not allowed", "The URL is not public HTTPS on port 443, or its host resolves to a private address.",
		"Have the agent set a public URL. If the host is yours and private on purpose, start the server with --allow-private for it.",
	},
	delivery.DeniedHost: {
		"Host denied", "The host is this server's own, or is named by --deny-host.",
		"Have the agent use another host, or take this one off --deny-host.",
	},
	delivery.Timeout: {
		"Timed out", "The receiver did not answer in time.",
		"Check that no firewall drops the connection. The receiver should answer as soon as it has stored a push, and do its work afterwards.",
	},
	delivery.Network: {
		"Could not connect", "The DNS lookup, the connection or TLS failed.",
		"Check that the receiver is running, that its name resolves and that its certificate is valid.",
	},
	delivery.BadHeader: {
		"Wrong header", "The answer to the handshake was not application/json, or a header of the request could not be sent.",
		"The receiver must answer with Content-Type: application/json, and the webhook's token and credentials must be plain ASCII.",
	},
	delivery.Overloaded: {
		"Server overloaded", "This server lacked the file descriptors, ports or memory to send it. That spends none of the webhook's retries.",
		"The receiver need not change. If it lasts, raise the server's limit on open files, or add a node.",
	},
	delivery.NoEcho: {
		"Challenge not echoed", "The receiver answered the challenge, but not with its value.",
		`The receiver must answer 200 as application/json with exactly {"challenge":"the same value"}.`,
	},
	delivery.TooLarge: {
		"Answer too long", "The receiver's answer was longer than the 4 KiB that are allowed.",
		"Check that the URL leads to the receiver and not to a web page. An empty 204 is enough for a push.",
	},
	delivery.NotConfirmed: {
		"Handshake unfinished", "The handshake was cut short before its result was stored.",
		"The receiver need not change.",
	},
	delivery.Unsigned: {
		"Could not be signed", "This server could not open its signing key or the webhook's secrets.",
		"Check the server's log, and that the store and the master key belong together.",
	},
	delivery.NotOwned: {
		"Host no longer owned", "The webhook's host is no longer that of the agent's card or MCP URL, and no verified proof covers it.",
		"Have the agent restore that URL or prove the host again.",
	},
	delivery.WasSuspended: {
		"Webhook was suspended", "An earlier event had used up its retries, so this one was not tried.",
		"Fix what the webhook's timeline shows.",
	},
	delivery.Overflow: {
		"Queue was full", "More events waited for the webhook than its queue may hold.",
		"Fix or speed up the receiver, and let the queue drain.",
	},
	delivery.Dropped: {
		"Webhook dropped", "The webhook failed for 7 days on end and was removed.",
		"Have the agent set a webhook again, and read what it missed from its registration.",
	},
	delivery.Skipped: {
		"Skipped", "The operator skipped it, so that later events could go on.",
		"See that the receiver can take it.",
	},
	delivery.WebhookRemoved: {
		"Webhook removed", "The webhook has been removed, so there is nowhere to send its events.",
		"Its dead letters can still be read and discarded.",
	},
	delivery.AlreadyWaiting: {
		"Already waiting", "An earlier replay has queued it, and it has not been delivered since.",
		"It will be sent once. The webhook's page says why it waits.",
	},
	delivery.OtherReplay: {
		"Another replay was under way", "It took the same dead letters, or queued events for the same webhook, whose order the two would have mixed.",
		"When it has ended, see in Deliveries what is still missing.",
	},
	delivery.Unrenderable: {
		"Event no longer stored", "The task that the event is made from is gone.",
		"A replay cannot bring it back. A longer --retention keeps tasks for longer.",
	},
}

func explain(reason delivery.Reason) explanation {
	if known, ok := explanations[reason]; ok {
		return known
	}
	if reason == "" {
		return explanation{Label: "Cause not recorded"}
	}
	status, err := strconv.Atoi(strings.TrimPrefix(string(reason), "http_"))
	if err != nil {
		return explanation{string(reason), "The delivery failed.", "The server's log has a line for each failed attempt."}
	}
	label := statusLine(status)
	cause, fix := interpret(status)
	return explanation{label, "The receiver answered " + label + ": " + cause, fix}
}

func statusLine(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}

// interpret says what a status usually means when a receiver gives it, and what to do.
func interpret(status int) (cause, fix string) {
	switch {
	case status < http.StatusMultipleChoices:
		return "a handshake needs exactly 200.", "Have the receiver answer 200 with the challenge."
	case status < http.StatusBadRequest:
		return "redirects are never followed.", "Have the agent set the final URL."
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "it rejects the signature or the token.", "Check the receiver's secret, its clock, and the issuer and URL that it expects."
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusGone:
		return "nothing takes a POST at that path.", "Restore the route, or have the agent set the right URL."
	case status == http.StatusRequestEntityTooLarge:
		return "the push is too large for it.", "Raise the limit on request bodies in the receiver or its proxy."
	case status == http.StatusUnsupportedMediaType:
		return "it does not take the push's content type.", "Let it accept application/a2a+json, or start the server with --push-content-type application/json."
	case status == http.StatusTooManyRequests:
		return "it is limiting this server's rate.", "Raise its limit, or wait: retries honour its Retry-After."
	case status < http.StatusInternalServerError:
		return "it could not use the request.", "Check that it reads the A2A version in which the webhook was set."
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return "it is down or overloaded, or its proxy cannot reach it.", "Bring the receiver back."
	}
	return "it failed while handling the push.", "Look in the receiver's log for the event's id."
}
