package receiver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/a2apush/a2apush/push/receiver"
	"github.com/a2apush/a2apush/push/signature"
)

// A plain callback is sent twice, and handled once.
func Example() {
	const secret = "the callback's 64 hex digits"
	verifier, err := receiver.New(receiver.Options{Secret: secret})
	if err != nil {
		log.Fatal(err)
	}
	webhook := verifier.Handler(func(_ context.Context, push receiver.Delivery) error {
		fmt.Println("handling", push.EventID, "verified by", push.VerifiedBy)
		return nil
	})

	const body = `{"type":"digit.changes","eventId":"evt_1","digitId":"dgt_1","cursor":42}`
	for range 2 {
		request := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(body))
		request.Header.Set(signature.HeaderHMAC, signature.HMAC(secret, time.Now(), []byte(body)))
		answer := httptest.NewRecorder()
		webhook.ServeHTTP(answer, request)
		fmt.Println("answered", answer.Code)
	}
	// Output:
	// handling evt_1 verified by hmac
	// answered 204
	// answered 204
}

// A webhook for the events of one registration.
func ExampleNew() {
	verifier, err := receiver.New(receiver.Options{
		Issuer: "https://push.example.com",
		URL:    "https://agent.example.com/hook",
		Token:  os.Getenv("NOTIFICATION_TOKEN"),
		Tasks:  []receiver.Task{{ID: os.Getenv("REGISTRATION_ID")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/hook", verifier.Handler(func(_ context.Context, push receiver.Delivery) error {
		log.Printf("%s: %s", push.EventID, push.Body)
		return nil
	}))
	log.Fatal(http.ListenAndServe("127.0.0.1:9000", nil))
}
