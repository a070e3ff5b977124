package workload

// listScoreViews returns the views of EveryKind whose members have more than a score. A Varied event is
// seconds or some hours old, so none is near the start of one of these windows.
func listScoreViews() []View {
	return []View{
		{"averages", board + ", combine: mean, min_events: 2, decimals: 1, ties: dense, by: device, overall: max, " +
			"periods: [all, day], where: {region: us}"},
		{"speedruns", board + ", combine: max, tiebreak: [{value: due, order: asc}], fields: [name, room], " +
			"by: region, overall: sum, where: {device: desk}"},
		{"league", "kind: leaderboard, member: user, tiebreak: [{value: points}, {value: due, order: asc}], " +
			"ties: first, fields: [room], where: {region: us}"},
		{"trending", board + ", rolling: [6h, 3d], where: {region: eu}"},
		{"peaks", board + ", combine: max, ties: first, fields: [device], rolling: 6h, rolling_step: 1m, " +
			"periods: [day], by: region, overall: sum, where: {device: tv}"},
	}
}
