// Package control carries out the API's operations on pools, tenants, keys,
// triggers, jobs, batches and fires. It knows nothing of HTTP. History and
// reports are in package report.
//
// The caller has already checked the role, and the bounds in package wire's tags.
// An error of package invalid or refuse is the request's fault, and any other is ours.
//
// Each operation is a method of Service, in the file of the thing that it acts
// on. A read runs on a snapshot (view, viewTenant). A change runs in one
// transaction (editTenant, editPool), in which package lifecycle makes the
// transitions and the audit entry is written. A request that changes nothing
// writes nothing. CancelBatch is a short example.
//
// Slow work, such as encrypting targets or counting a backfill's instants, would
// hold locks for too long inside a transaction. It is done on a snapshot first,
// and the transaction only checks that what was read still holds (optimistic.go).
// Every write of a trigger goes that way: trigger_plan.go works out the change,
// and trigger_write.go commits it.
package control
