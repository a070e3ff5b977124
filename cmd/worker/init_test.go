package main_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInitCheckAndPublishReadAnAccessLog(t *testing.T) {
	p := newProject(t, "")
	p.write("access.log", `192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET /a?x=1 HTTP/1.1" 200 100 "-" "curl/8"
192.0.2.1 - ada [17/May/2015:10:05:04 +0000] "GET /a HTTP/1.1" 304 - "https://example.com/" "Wget/1"
192.0.2.2 - - [17/May/2015:23:05:05 -0700] "POST /b HTTP/1.1" 404 7 "-" "curl/8"
`)
	assert.Equal(t, "1\t/a\t2\n2\t/b\t1\n", p.followInit("access.log"))
	assert.Equal(t, "/a=100 /b=7", p.readBoard("bytes_by_path"))
	assert.Equal(t, "/b=1", p.readBoard("errors_by_path", "--period", "day", "--at", "2015-05-18"))
	assert.Contains(t, p.worker("check", "access.log"), "3 accepted")
}
