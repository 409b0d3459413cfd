x-defaults: &nightly
  time_zone: Europe/London
  timeout: 10m
  retry:
    attempts: 3

pools:
  - name: batch
    slots: 200
    headroom: 0.1

tenants:
  - name: acme
    pool: batch
    weight: 3
    strict_rate: true
    quotas:
      rate: 150
    grants:
      topics:
        - projects/acme-prod/topics/sweeps
    triggers:
      - name: report
        <<: *nightly
        description: Café takings
        cron: "30 2 * * *"
        start_at: 2027-02-01T00:00:00Z
        target:
          http:
            url: https://example.com/report
            headers:
              Authorization: Bearer ${REPORT_TOKEN}
            body: '{"format": "pdf"}'
      - name: sweep
        every: 1h30m
        catch_up:
          window: 7d
        target:
          pubsub:
            topic: projects/acme-prod/topics/sweeps
            data: go
