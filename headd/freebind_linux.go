package headd

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// allowAbsentAddress lets the daemon listen at boot before the cluster's interface has its address.
func allowAbsentAddress(_, _ string, socket syscall.RawConn) error {
	var optionErr error
	err := socket.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
	return errors.Join(err, optionErr)
}
