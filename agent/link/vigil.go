package link

import (
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// vigil has the kernel find a dead head within seconds, which wakes nobody. It is for a node that has another head to turn to.
type vigil struct {
	mutex   sync.Mutex
	sockets []*net.TCPConn
}

func (v *vigil) add(socket net.Conn) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if tcp, ok := socket.(*net.TCPConn); ok {
		v.sockets = append(v.sockets, tcp)
	}
}

// begin waits for the head's first answer, as one that is busy with thousands of handshakes is slower than this allows.
func (v *vigil) begin() {
	const idle, limit = 3 * time.Second, 5 * time.Second
	v.mutex.Lock()
	defer v.mutex.Unlock()
	// These fail for the sockets that gRPC has tried and closed.
	for _, socket := range v.sockets {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = socket.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: idle, Interval: time.Second})
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
			})
		}
	}
	v.sockets = nil
}
