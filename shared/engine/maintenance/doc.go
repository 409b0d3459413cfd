// Package maintenance does a pool's slower work beside its dispatcher. A [Sweeper]
// repairs what was lost or has timed out. A [Maintainer] does the maintenance items:
// purges, erasures, backfills and other work that takes many bounded steps.
//
// Each step is a transaction that checks what it changes, and reaches the
// dispatcher only through the inbox. So none needs the lease, and two at once
// do no harm.
package maintenance
