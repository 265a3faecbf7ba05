// Package limits tests the server at its edges: a store that is away or full, requests past a
// limit, webhooks that hang, callers with the wrong token, and what retention and deletion
// leave behind. With -waiting it also measures a server with a large backlog, and with
// -full-size the memory that large work takes under a cap of 512 MiB.
package limits
