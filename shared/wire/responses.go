package wire

// RedactResponses hides what targets and workers answered from a reader who may
// not see a target's path, query and body: an answer can quote them in any form.
// f may be nil.
func (f *Fire) RedactResponses(reader Role) {
	if f == nil || reader.Covers(Editor) {
		return
	}
	for i := range f.Attempts {
		if f.Attempts[i].Response != "" {
			f.Attempts[i].Response = Redacted
		}
	}
}
