package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"hpcagent/proto/hpcv1"
)

const (
	// CertificateLifetime is how long the certificate of a node or of the head is good for.
	CertificateLifetime = 30 * 24 * time.Hour
	authorityLifetime   = 30 * 365 * 24 * time.Hour
	// With this much slack a skewed clock still gets through TLS, and the head can say by how much it is off.
	backdate = 24 * time.Hour

	headServerName = "head.hpcagent.invalid"
)

// Pin identifies a public key.
type Pin [sha256.Size]byte

// PinOf returns the pin of a key.
func PinOf(key ed25519.PublicKey) Pin { return sha256.Sum256(key) }

// NewKey returns the seed of a fresh Ed25519 key.
func NewKey() []byte { return RandomBytes(ed25519.SeedSize) }

// PublicKey returns the public half of the key with that seed.
func PublicKey(seed []byte) ed25519.PublicKey {
	return ed25519.PublicKey(ed25519.NewKeyFromSeed(seed)[ed25519.SeedSize:])
}

// KeyOf returns the key in a certificate, or nil if it is of a kind that hpcagent does not use.
func KeyOf(certificate *x509.Certificate) ed25519.PublicKey {
	key, _ := certificate.PublicKey.(ed25519.PublicKey)
	return key
}

// Authority signs the certificates of one cluster.
type Authority struct {
	Certificate *x509.Certificate
	key         ed25519.PrivateKey
	vouchers    [][]byte
}

// NewKeys makes a cluster's secrets. Given an enrolment key, tokens that pin that key also lead to the new authority.
func NewKeys(enrolmentKey []byte, now time.Time) (*hpcv1.Keys, error) {
	const mungeKeySize = 128
	keys := &hpcv1.Keys{Munge: RandomBytes(mungeKeySize), AuthorityKey: NewKey()}
	// Each has a name of its own, so that a chain through many is found without trying them all.
	authority, err := selfSigned(fmt.Sprintf("hpcagent authority %.6x", PublicKey(keys.GetAuthorityKey())), keys.GetAuthorityKey(), now)
	if err != nil {
		return nil, err
	}
	keys.Authority = authority.Certificate.Raw
	if len(enrolmentKey) == 0 {
		return keys, nil
	}
	enrolment, err := selfSigned("hpcagent enrolment", enrolmentKey, now)
	if err != nil {
		return nil, err
	}
	voucher, err := enrolment.sign(authorityTemplate(authority.Certificate.Subject.CommonName, now), KeyOf(authority.Certificate))
	keys.Vouchers = [][]byte{voucher, enrolment.Certificate.Raw}
	keys.EnrolmentKey = PublicKey(enrolmentKey)
	return keys, err
}

// Successor makes keys with a new authority, for which this one vouches. So a node that knows only this one, or one of
// the last few before it, still recognises the head, and is then given the new one.
func (a *Authority) Successor(now time.Time) (*hpcv1.Keys, error) {
	const remembered = 32
	keys, err := NewKeys(nil, now)
	if err != nil {
		return nil, err
	}
	next, err := LoadAuthority(keys)
	if err != nil {
		return nil, err
	}
	voucher, err := a.sign(authorityTemplate(next.Certificate.Subject.CommonName, now), KeyOf(next.Certificate))
	// A voucher for this authority also stands for it.
	earlier := a.vouchers
	if len(earlier) == 0 {
		earlier = [][]byte{a.Certificate.Raw}
	}
	keys.Vouchers = append([][]byte{voucher}, earlier[:min(len(earlier), remembered)]...)
	return keys, err
}

// LoadAuthority is the authority that NewKeys made.
func LoadAuthority(keys *hpcv1.Keys) (*Authority, error) {
	certificate, err := x509.ParseCertificate(keys.GetAuthority())
	if err != nil {
		return nil, fmt.Errorf("read the cluster's authority: %w", err)
	}
	key, err := privateKey(keys.GetAuthorityKey())
	return &Authority{certificate, key, keys.GetVouchers()}, err
}

func privateKey(seed []byte) (ed25519.PrivateKey, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("a private key has the wrong length")
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func authorityTemplate(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func selfSigned(name string, seed []byte, now time.Time) (*Authority, error) {
	key, err := privateKey(seed)
	if err != nil {
		return nil, err
	}
	authority := &Authority{Certificate: authorityTemplate(name, now), key: key}
	der, err := authority.sign(authority.Certificate, PublicKey(seed))
	if err != nil {
		return nil, err
	}
	authority.Certificate, err = x509.ParseCertificate(der)
	return authority, err
}

func (a *Authority) sign(template *x509.Certificate, key ed25519.PublicKey) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.key)
}

func leafTemplate(subject pkix.Name, usage x509.ExtKeyUsage, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:   subject,
		NotBefore: now.Add(-backdate), NotAfter: now.Add(CertificateLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
}

// Pin is what the head's own tokens carry.
func (a *Authority) Pin() Pin { return PinOf(KeyOf(a.Certificate)) }

func nodeSubject(node *hpcv1.NodeRecord) pkix.Name {
	return pkix.Name{CommonName: node.GetHost().GetName(), SerialNumber: strconv.Itoa(int(node.GetIncarnation()))}
}

// CertifyNode signs a certificate for the node's recorded name, incarnation and key.
func (a *Authority) CertifyNode(node *hpcv1.NodeRecord, now time.Time) ([]byte, error) {
	return a.sign(leafTemplate(nodeSubject(node), x509.ExtKeyUsageClientAuth, now), node.GetPublicKey())
}

// Certifies reports whether certificate is one that CertifyNode made for node, and is good now.
func (a *Authority) Certifies(certificate *x509.Certificate, node *hpcv1.NodeRecord, now time.Time) bool {
	return certificate.Subject.String() == nodeSubject(node).String() &&
		KeyOf(certificate).Equal(ed25519.PublicKey(node.GetPublicKey())) &&
		now.After(certificate.NotBefore) && now.Before(certificate.NotAfter) &&
		certificate.CheckSignatureFrom(a.Certificate) == nil
}

// CertifyHead makes a key and a chain for the head's server.
func (a *Authority) CertifyHead(now time.Time) (*tls.Certificate, error) {
	seed := NewKey()
	template := leafTemplate(pkix.Name{CommonName: headServerName}, x509.ExtKeyUsageServerAuth, now)
	template.DNSNames = []string{headServerName}
	leaf, err := a.sign(template, PublicKey(seed))
	chain := append([][]byte{leaf, a.Certificate.Raw}, a.vouchers...)
	return &tls.Certificate{Certificate: chain, PrivateKey: ed25519.NewKeyFromSeed(seed)}, err
}

// Mark stands for a node's key in the list of removed ones.
func Mark(key []byte) uint64 {
	pin := PinOf(key)
	return binary.BigEndian.Uint64(pin[:])
}
