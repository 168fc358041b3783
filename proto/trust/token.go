// Package trust is how machines come to know each other: tokens, certificates and TLS.
package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
)

// MaxTokenSize is the length of the longest text that ParseToken looks at.
const MaxTokenSize = 4096

const (
	tokenPrefix = "hpc1."
	secretSize  = 32
)

// Token lets one machine join. It prints without its secret; Reveal gives the real text.
type Token struct {
	Heads   []netip.AddrPort
	Network netip.Prefix
	Pin     Pin
	Secret  []byte
}

// NewToken makes a token with a fresh secret.
func NewToken(head netip.Prefix, pin Pin, furtherHeads ...netip.Addr) Token {
	token := Token{Network: head.Masked(), Pin: pin, Secret: RandomBytes(secretSize)}
	for _, address := range append([]netip.Addr{head.Addr()}, furtherHeads...) {
		token.Heads = append(token.Heads, netip.AddrPortFrom(address, hpcv1.NodePort))
	}
	return token
}

// RandomBytes returns size bytes fit for a key.
func RandomBytes(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.Read(random) // never fails
	return random
}

// HashSecret gives all that the head keeps of a token.
func HashSecret(secret []byte) []byte {
	hash := sha256.Sum256(secret)
	return hash[:]
}

// Format keeps the secret out of logs, whatever the verb.
func (t Token) Format(out fmt.State, _ rune) { _, _ = fmt.Fprintf(out, "token for %v", t.Heads) }

// Reveal returns the text that a user or user-data carries to the node.
func (t Token) Reveal() string {
	message := &hpcv1.JoinToken{Network: t.Network.String(), Pin: t.Pin[:], Secret: t.Secret}
	for _, head := range t.Heads {
		message.Heads = append(message.Heads, head.String())
	}
	body, _ := proto.Marshal(message) // fails only for strings that are not UTF-8
	// The checksum tells a slip in copying from a wrong head.
	body = binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(body)
}

var errDamagedToken = errors.New("the token is damaged or cut short; copy the whole output of 'hpcagent token'")

// ParseToken reads what Reveal wrote. White space, which mail and terminals add, is ignored.
func ParseToken(text string) (Token, error) {
	if len(text) > MaxTokenSize {
		return Token{}, errors.New("that is too long to be a token")
	}
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), ""), tokenPrefix)
	if !ok {
		return Token{}, fmt.Errorf("that is not a token: one starts with %q and comes from 'hpcagent token' on the head", tokenPrefix)
	}
	raw, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err != nil || len(raw) < crc32.Size {
		return Token{}, errDamagedToken
	}
	body, checksum := raw[:len(raw)-crc32.Size], raw[len(raw)-crc32.Size:]
	var message hpcv1.JoinToken
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) || proto.Unmarshal(body, &message) != nil {
		return Token{}, errDamagedToken
	}
	return tokenFrom(&message)
}

func tokenFrom(message *hpcv1.JoinToken) (Token, error) {
	network, err := netip.ParsePrefix(message.GetNetwork())
	if err != nil || len(message.GetPin()) != len(Pin{}) || len(message.GetSecret()) != secretSize || len(message.GetHeads()) == 0 {
		return Token{}, errDamagedToken
	}
	token := Token{Network: network, Pin: Pin(message.GetPin()), Secret: message.GetSecret()}
	for _, text := range message.GetHeads() {
		head, err := netip.ParseAddrPort(text)
		if err != nil {
			return Token{}, errDamagedToken
		}
		token.Heads = append(token.Heads, head)
	}
	return token, nil
}
