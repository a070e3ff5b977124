package infer

import "github.com/tallyline/tallyline/schema"

// An access log's fields are known, so its views are fixed, apart from those that need Combined Log Format.

func (p *plan) describeAccessLog() {
	format, visitor := "Common", `"ip"`
	if p.sample.byPath["user_agent"] != nil {
		format, visitor = "Combined", `"ip" and "user_agent" together`
	}
	p.addFindingf("format", "an access log in %s Log Format", format)
	p.addFindingf("member", "%s, for a visitor", visitor)
	p.addFindingf("id", "none, as a log has no ids: a line that is sent twice counts twice")
}

func (p *plan) writeAccessLogViews(w *configWriter) {
	periods := p.time.choosePeriods()
	writeBoard := func(name, member string, settings ...string) {
		w.startView(name, schema.KindLeaderboard)
		w.writeLinef("    member: %s", member)
		for _, setting := range settings {
			w.writeLinef("    %s", setting)
		}
		w.writeLinef("    periods: %s\n    # query top %s\n", periods, name)
	}
	writeBoard("requests_by_path", "path")
	writeBoard("requests_by_ip", "ip")
	writeBoard("requests_by_status", "status")
	writeBoard("errors_by_path", "path", "where: {status: {gte: 400}}")
	writeBoard("bytes_by_path", "path", "value: bytes", "decimals: 0")
	if p.sample.byPath["referrer"] != nil {
		writeBoard("requests_by_referrer", "referrer")
	}

	w.startView("requests", schema.KindCounter)
	w.writeLinef("    periods: %s\n    # query count requests\n", periods)

	visitor := "ip"
	if p.sample.byPath["user_agent"] != nil {
		visitor = "[ip, user_agent]"
	}
	w.startView("visitors", schema.KindDistinct)
	w.writeLinef("    member: %s\n    tolerance: 2%%  # an estimate, in little memory", visitor)
	w.writeLinef("    # query distinct visitors --period all\n")
	p.writePresence(w, visitor)
}
