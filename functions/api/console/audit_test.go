package console_test

import (
	"net/http"
	"testing"
)

func TestTheAuditPageNamesASecretThatChanged(t *testing.T) {
	s := start(t)
	edited := s.daily("")
	edited.Target.HTTP.Body = "another secret"
	s.put("nightly", edited)
	s.signIn(s.AdminKey).get("/tenants/acme/audit?action=trigger.update").expect(http.StatusOK, "target.http.body: changed, and not shown")
}

func TestTheAuditPageSaysACronExpressionInWords(t *testing.T) {
	s := start(t)
	edited := s.daily("")
	edited.Cron = "30 17 * * MON#3"
	s.put("nightly", edited)
	s.signIn(s.AdminKey).get("/tenants/acme/audit?action=trigger.update").
		expect(http.StatusOK, "every day (UTC) at 17:30 on the third Monday of the month (UTC)")
}
