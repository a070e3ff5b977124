package testenv

import (
	"net"
	"strconv"

	"github.com/tallyline/tallyline/internal/testsupport/testserver"
)

// Port is a TCP port on loopback.
type Port int

// FreePort returns a port on which nothing listens, and not the same one twice.
func FreePort() Port { return Port(testserver.FreePort()) }

func (p Port) String() string { return strconv.Itoa(int(p)) }

// Address is the host and the port.
func (p Port) Address() string { return net.JoinHostPort(Loopback, p.String()) }

// Loopback is the only host that the environment uses.
const Loopback = "127.0.0.1"
