package trust_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"hpcagent/proto/trust"
)

func FuzzParseToken(f *testing.F) {
	f.Add(trust.NewToken(netip.MustParsePrefix("10.0.0.50/24"), trust.Pin{}).Reveal())
	f.Add("hpc1.")
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := trust.ParseToken(text); err == nil {
			again, err := trust.ParseToken(token.Reveal())
			require.NoError(t, err)
			require.Equal(t, token, again)
		}
	})
}
