tenants:
  - name: billing
    needs:
      grants:
        service_accounts:
          - caller@shop-prod.iam.gserviceaccount.com
        audiences:
          - https://billing.example.com
    triggers:
      - name: invoices
        description: Invoices for café customers
        cron: 0 6 * * 7
        time_zone: Europe/Paris
        jitter: 0s
        target:
          http:
            url: https://billing.example.com/run?kind=weekly
            method: POST
            headers:
              Content-Type: application/json
              User-Agent: Google-Cloud-Scheduler
            body: '{"path": "$${HOME}/in"}'
            oidc:
              service_account: caller@shop-prod.iam.gserviceaccount.com
              audience: https://billing.example.com/run?kind=weekly
            cloud_scheduler_job: billing-invoices
        timeout: 29m
        retry:
          attempts: 4
          min_backoff: 5s
          max_backoff: 1h
          statuses: [400, 401, 402, 403, 404, 405, 406, 407, 409, 410, 411, 412, 413, 414, 415, 416, 417, 418, 421, 422, 423, 424, 425, 426, 428, 431, 451]
        overlap: skip
        catch_up:
          policy: latest
  - name: search
    needs:
      grants:
        topics:
          - projects/shop-prod/topics/reindex
    triggers:
      - name: reindex
        cron: 0 9 * * MON
        time_zone: UTC
        jitter: 0s
        target:
          pubsub:
            topic: projects/shop-prod/topics/reindex
            data_base64: AP8=
            attributes:
              scope: all
        retry:
          attempts: 1
        overlap: skip
        catch_up:
          policy: latest
        paused: true
