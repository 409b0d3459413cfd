package store

// Meaning explains a fault in a clause.
func (f PoolFault) Meaning() string {
	switch f {
	case NoDispatcher:
		return "no dispatcher is running it"
	case RoundsFailing:
		return "its dispatcher has finished no round for over " + FaultThreshold.String()
	case WorkStuck:
		return "work that no limit holds has not moved for over " + FaultThreshold.String()
	default:
		return ""
	}
}
