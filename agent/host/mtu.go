package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// ErrNoPing means that the peer answers no ping of any size, so nothing is known about the path.
var ErrNoPing = errors.New("the head answers no ping, so the MTU was not checked")

const (
	pingHeaders = 28
	pingTries   = 3
	pingTimeout = 500 * time.Millisecond
)

// CheckMTU fails if small packets reach peer but one of the interface's full size does not.
func CheckMTU(ctx context.Context, from Address, peer netip.Addr) error {
	dialer := net.Dialer{LocalAddr: &net.IPAddr{IP: from.Addr().AsSlice()}, Control: forbidFragments}
	connection, err := dialer.DialContext(ctx, "ip4:icmp", peer.String())
	if err != nil {
		return ErrNoPing
	}
	defer connection.Close()
	socket, _ := connection.(*net.IPConn)
	full := min(from.MTU, 65535)
	if ping(socket, full) {
		return nil
	}
	if !ping(socket, pingHeaders) {
		return ErrNoPing
	}
	// The peer may only just have come up.
	if ping(socket, full) {
		return nil
	}
	return fmt.Errorf("%s has an MTU of %d, but packets of that size do not reach the head while small ones do; lower it to the network's",
		from.Interface, from.MTU)
}

func forbidFragments(_, _ string, socket syscall.RawConn) error {
	var optionErr error
	err := socket.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
	})
	return errors.Join(err, optionErr)
}

func ping(socket *net.IPConn, size int) bool {
	echo := icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{Data: make([]byte, size-pingHeaders)}}
	request, _ := echo.Marshal(nil) // an echo always encodes
	reply := make([]byte, size+pingHeaders)
	for range pingTries {
		_, err := socket.Write(request)
		err = errors.Join(err, socket.SetReadDeadline(time.Now().Add(pingTimeout)))
		for length := 0; err == nil; {
			if length, _, err = socket.ReadFrom(reply); length == len(request) && ipv4.ICMPType(reply[0]) == ipv4.ICMPTypeEchoReply {
				return true
			}
		}
	}
	return false
}
