package trust_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

func newToken() trust.Token {
	return trust.NewToken(netip.MustParsePrefix("10.0.0.50/24"), trust.Pin{1})
}

func TestTokenSurvivesWhiteSpaceAndNoOtherChange(t *testing.T) {
	token := newToken()
	text := token.Reveal()
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
		parsed, err := trust.ParseToken(text[:at] + rapid.SampledFrom([]string{" ", "\r\n", "\t"}).Draw(t, "space") + text[at:])
		require.NoError(t, err)
		require.Equal(t, token, parsed)

		if changed := text[:at] + rapid.StringMatching(`[\w-]?`).Draw(t, "typo") + text[at+1:]; changed != text {
			_, err = trust.ParseToken(changed)
			require.Error(t, err)
		}
	})
}

func TestTokenPrintsWithoutItsSecret(t *testing.T) {
	token := newToken()
	printed := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s", token)
	assert.NotContains(t, printed, fmt.Sprintf("%d", token.Secret))
	assert.NotContains(t, printed, base64.RawURLEncoding.EncodeToString(token.Secret)[:8])
	assert.Contains(t, printed, "token for [10.0.0.50:7443]")
}

func newAuthority(t *testing.T, enrolmentKey []byte) *trust.Authority {
	t.Helper()
	keys, err := trust.NewKeys(enrolmentKey, time.Now())
	require.NoError(t, err)
	authority, err := trust.LoadAuthority(keys)
	require.NoError(t, err)
	return authority
}

func parseAll(t *testing.T, chain ...[]byte) (certificates []*x509.Certificate) {
	t.Helper()
	for _, der := range chain {
		certificate, err := x509.ParseCertificate(der)
		require.NoError(t, err)
		certificates = append(certificates, certificate)
	}
	return certificates
}

func headChain(t *testing.T, authority *trust.Authority) []*x509.Certificate {
	t.Helper()
	head, err := authority.CertifyHead(time.Now())
	require.NoError(t, err)
	return parseAll(t, head.Certificate...)
}

func TestOnlyThePinnedHeadIsAccepted(t *testing.T) {
	enrolmentKey, now := trust.NewKey(), time.Now()
	authority := newAuthority(t, enrolmentKey)
	chain := headChain(t, authority)
	require.NoError(t, trust.VerifyHead(chain, authority.Pin(), now))
	require.NoError(t, trust.VerifyHead(chain, trust.PinOf(trust.PublicKey(enrolmentKey)), now))

	ofNode, err := authority.CertifyNode(&hpcv1.NodeRecord{Host: &hpcv1.Host{Name: "head"}, PublicKey: trust.PublicKey(trust.NewKey())}, now)
	require.NoError(t, err)
	other := headChain(t, newAuthority(t, nil))
	for name, impostor := range map[string][]*x509.Certificate{
		"another head":                     other,
		"another head that shows our root": append(other, chain[1:]...),
		"one of our nodes":                 append(parseAll(t, ofNode), chain[1:]...),
		"nothing":                          nil,
	} {
		assert.Equal(t, hpcv1.Reason_REASON_WRONG_HEAD, hpcv1.ReasonOf(trust.VerifyHead(impostor, authority.Pin(), now)), name)
	}
}

func TestAClockTooFarOffForTLSIsNamed(t *testing.T) {
	authority := newAuthority(t, nil)
	chain := headChain(t, authority)
	assert.Regexp(t, "clock skew: .* behind", trust.VerifyHead(chain, authority.Pin(), time.Unix(0, 0)))
	assert.Regexp(t, "clock skew: .* ahead", trust.VerifyHead(chain, authority.Pin(), time.Now().AddDate(1, 0, 0)))
}

func TestACertificateIsForOneIncarnationAndOneTime(t *testing.T) {
	authority, now := newAuthority(t, nil), time.Now()
	node := &hpcv1.NodeRecord{Host: &hpcv1.Host{Name: "a-001"}, Incarnation: 1, PublicKey: trust.PublicKey(trust.NewKey())}
	der, err := authority.CertifyNode(node, now)
	require.NoError(t, err)
	certificate := parseAll(t, der)[0]
	assert.True(t, authority.Certifies(certificate, node, now))
	assert.False(t, authority.Certifies(certificate, node, now.Add(trust.CertificateLifetime+time.Hour)))
	assert.False(t, newAuthority(t, nil).Certifies(certificate, node, now))
	node.Incarnation++
	assert.False(t, authority.Certifies(certificate, node, now))
}
