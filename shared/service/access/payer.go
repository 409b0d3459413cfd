package access

// Payer names whose share of the API's memory the caller spends in a request
// about a tenant, or about none. It is a tenant of the caller's own, so that
// more keys bring no larger share. It is "" for an administrator outside any tenant.
func (p Principal) Payer(tenant string) string {
	if tenant != "" && p.Role(tenant) != "" {
		return tenant
	}
	var first string
	for own := range p.Tenants {
		if first == "" || own < first {
			first = own
		}
	}
	return first
}
