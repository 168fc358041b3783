package link

import (
	"context"
	"crypto/x509"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/trust"
)

// Newcomer is a machine that wants to join.
type Newcomer struct {
	// Key must already be on disk, so that a retry after a lost reply shows the same one.
	Key        []byte
	Address    string
	Measured   *hpcv1.Shape
	SSHHostKey string
}

// Join spends the token, and returns the identity that the head gave. That of a head comes with its seat, and lists no heads.
func Join(ctx context.Context, token trust.Token, newcomer Newcomer) (*hpcv1.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeLimit)
	defer cancel()
	identity := &hpcv1.Identity{Key: newcomer.Key, Address: newcomer.Address, Pin: token.Pin[:]}
	for _, head := range token.Heads {
		identity.Heads = append(identity.Heads, head.String())
	}
	err := withHead(identity, token.Pin, &vigil{}, func(head hpcv1.NodeServiceClient) error {
		response, err := head.Join(ctx, &hpcv1.JoinRequest{
			Protocol: hpcv1.Protocol, Secret: token.Secret, Time: timestamppb.Now(),
			Measured: newcomer.Measured, SshHostKey: newcomer.SSHHostKey,
		})
		identity.Name, identity.Certificate, identity.Authority = response.GetName(), response.GetCertificate(), response.GetAuthority()
		if identity.Seat = response.GetSeat(); identity.GetSeat() != nil {
			identity.Heads = nil
		}
		return err
	})
	return identity, err
}

func renew(ctx context.Context, identity *hpcv1.Identity, pin trust.Pin) (*hpcv1.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeLimit)
	defer cancel()
	renewed := proto.CloneOf(identity)
	err := withHead(identity, pin, &vigil{}, func(head hpcv1.NodeServiceClient) error {
		response, err := head.Renew(ctx, &hpcv1.RenewRequest{})
		renewed.Certificate, renewed.Authority = response.GetCertificate(), response.GetAuthority()
		return err
	})
	return renewed, err
}

// renewalDue goes by the head's time, so that a node whose own clock is far ahead does not renew without end.
func renewalDue(identity *hpcv1.Identity, headTime time.Time) bool {
	certificate, err := x509.ParseCertificate(identity.GetCertificate())
	return err == nil && certificate.NotAfter.Sub(headTime) < trust.CertificateLifetime/2
}
