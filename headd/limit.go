package headd

import (
	"net"
	"sync"
)

const (
	// A node needs one, and a few more while those that died without a word time out.
	maxConnectionsPerAddress = 16
	// A head passes on those of its commands, and of Slurm's prologs.
	maxConnectionsPerHead = 256
)

// addressLimiter keeps one machine from using up the connections that all need.
type addressLimiter struct {
	net.Listener
	most  int
	mutex sync.Mutex
	open  map[string]int
}

func limitPerAddress(listener net.Listener, most int) net.Listener {
	return &addressLimiter{Listener: listener, most: most, open: map[string]int{}}
}

func (l *addressLimiter) count(address string, change int) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.open[address] += change; l.open[address] == 0 {
		delete(l.open, address)
	}
	return l.open[address]
}

func (l *addressLimiter) Accept() (net.Conn, error) {
	for {
		connection, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		address, _, _ := net.SplitHostPort(connection.RemoteAddr().String())
		counted := countedConnection{connection, sync.OnceFunc(func() { l.count(address, -1) })}
		if l.count(address, 1) <= l.most {
			return counted, nil
		}
		_ = counted.Close()
	}
}

type countedConnection struct {
	net.Conn
	release func()
}

func (c countedConnection) Close() error {
	c.release()
	return c.Conn.Close()
}
