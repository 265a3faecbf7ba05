// Package quota tests what one agent may store, the limits that the operator sets for one agent, and
// the removal of large things in steps.
package quota
