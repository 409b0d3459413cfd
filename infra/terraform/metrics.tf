# The PromQL that the dashboard and the alerts share.

locals {
  # Cloud Monitoring's name for workload.googleapis.com/fairlane.NAME, less NAME.
  metric   = "workload_googleapis_com:fairlane_"
  resource = "monitored_resource=\"generic_task\""

  # The lease moves between instances, each with series of its own. A short
  # window lets go of a former leader's last value, and max never counts it twice.
  gauges = {
    for name, labels in {
      in_flight        = "pool, lane"
      waiting          = "pool, lane"
      oldest_age       = "pool, lane"
      backlog          = "pool"
      slots            = "pool"
      later            = "pool"
      stuck_for        = "pool"
      stalled_tenants  = "pool"
      stalled_triggers = "pool"
      deferred         = "pool, tier, reason"
    } : name => "max by (${labels}) (last_over_time(${local.metric}${name}{${local.resource}}[2m]))"
  }

  on_time_lateness   = "sum by (pool, le) (rate(${local.metric}lateness_bucket{${local.resource}, class=\"on-time\"}[5m]))"
  scheduled_lateness = "sum by (pool, le) (rate(${local.metric}scheduled_lateness_bucket{${local.resource}}[5m]))"
  failed_rounds      = "sum by (pool) (rate(${local.metric}failed_rounds{${local.resource}}[3m]))"
  rounds             = "sum by (pool) (rate(${local.metric}rounds{${local.resource}}[3m]))"

  undelivered = {
    for key, name in {
      events       = google_pubsub_subscription.lateness.name
      dead_letters = google_pubsub_subscription.dead_letters.name
    } : key => "sum(pubsub_googleapis_com:subscription_num_undelivered_messages{monitored_resource=\"pubsub_subscription\", subscription_id=\"${name}\"})"
  }
}
