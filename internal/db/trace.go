package db

import "github.com/a2apush/a2apush/internal/tracing"

// Trace returns the trace of the request that the transaction serves, if it has one.
func (tx *Tx) Trace() tracing.Trace { return tracing.Of(tx.ctx) }
