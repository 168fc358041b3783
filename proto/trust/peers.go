package trust

import (
	"crypto/tls"
	"errors"
	"time"
)

// PeerConfig is for both ends of a connection between heads. They all hold one key, so they need no authority,
// which is itself in the store that they replicate.
func PeerConfig(secret []byte) (*tls.Config, error) {
	self, err := selfSigned("hpcagent head", secret, time.Now())
	if err != nil {
		return nil, err
	}
	config := baseConfig()
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{self.Certificate.Raw}, PrivateKey: self.key}}
	config.ClientAuth, config.InsecureSkipVerify = tls.RequireAnyClientCert, true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !KeyOf(self.Certificate).Equal(KeyOf(state.PeerCertificates[0])) {
			return errors.New("it is not a head of this cluster")
		}
		return nil
	}
	return config, nil
}
