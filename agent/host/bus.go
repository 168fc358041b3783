package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strconv"

	godbus "github.com/godbus/dbus/v5"
)

func dialSystemd() (*godbus.Conn, error) {
	socket, err := new(net.Dialer).DialContext(context.Background(), "unix", "/run/systemd/private")
	if err != nil {
		return nil, err
	}
	bus, err := godbus.NewConn(&sieve{Conn: socket, from: bufio.NewReader(socket)})
	if err == nil {
		err = bus.Auth([]godbus.Auth{godbus.AuthExternal(strconv.Itoa(os.Getuid()))})
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return bus, nil
}

// sieve drops the signals that we have no use for. On its own socket systemd sends all, and decoding them would be most of an agent's work.
type sieve struct {
	net.Conn
	from *bufio.Reader
	// Set once the greeting, which is text, is over.
	framed  bool
	message bytes.Buffer
}

func (s *sieve) Write(data []byte) (int, error) {
	if string(data) == "BEGIN\r\n" {
		s.framed = true
	}
	return s.Conn.Write(data)
}

func (s *sieve) Read(into []byte) (int, error) {
	if !s.framed {
		return s.from.Read(into)
	}
	for s.message.Len() == 0 {
		// Byte order, type, flags, version, the body's length, a serial and the length of the other fields, which are padded to 8.
		header, err := s.from.Peek(16)
		if err != nil {
			return 0, err
		}
		length := 16 + (binary.NativeEndian.Uint32(header[12:])+7)&^7 + binary.NativeEndian.Uint32(header[4:])
		if _, err := io.CopyN(&s.message, s.from, int64(length)); err != nil {
			return 0, err
		}
		if !matters(s.message.Bytes()) {
			s.message.Reset()
		}
	}
	return s.message.Read(into)
}

func matters(message []byte) bool {
	has := func(word string) bool { return bytes.Contains(message, []byte(word+"\x00")) }
	return godbus.Type(message[1]) != godbus.TypeSignal || has("JobRemoved") || has("inactive") || has("failed")
}
