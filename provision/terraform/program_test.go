package terraform

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"runtime"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hashicorp/hc-install/releases"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releaseSite serves one signed release, whose program is a line of text.
func releaseSite(t *testing.T) releases.ExactVersion {
	t.Helper()
	var archive, signature, key bytes.Buffer
	zipped := zip.NewWriter(&archive)
	program, err := zipped.Create("terraform")
	require.NoError(t, err)
	fmt.Fprint(program, "the program")
	require.NoError(t, zipped.Close())
	sums := fmt.Appendf(nil, "%x  terraform.zip\n", sha256.Sum256(archive.Bytes()))
	signer, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(t, err)
	require.NoError(t, openpgp.DetachSign(&signature, signer, bytes.NewReader(sums), nil))
	armoured, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	require.NoError(t, err)
	require.NoError(t, signer.Serialize(armoured))
	require.NoError(t, armoured.Close())
	site := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		index := fmt.Appendf(nil, `{"name": "terraform", "version": %q, "shasums": "sums", "shasums_signatures": ["sums_SHA256SUMS.sig"],
			"builds": [{"os": %q, "arch": %q, "filename": "terraform.zip", "url": "http://%s/terraform.zip"}]}`, pinnedVersion, runtime.GOOS, runtime.GOARCH, request.Host)
		name := path.Base(request.URL.Path)
		response.Header().Set("Content-Type", map[string]string{"index.json": "application/json", "terraform.zip": "application/zip"}[name])
		_, _ = response.Write(map[string][]byte{"index.json": index, "sums": sums, "sums_SHA256SUMS.sig": signature.Bytes(), "terraform.zip": archive.Bytes()}[name])
	}))
	t.Cleanup(site.Close)
	return releases.ExactVersion{ApiBaseURL: site.URL, ArmoredPublicKey: key.String()}
}

func TestTerraformIsInstalledOnlyIfMissingAndSigned(t *testing.T) {
	finder, quiet := Finder{Cache: t.TempDir(), Earlier: "tofu", Release: releaseSite(t)}, func(string) {}
	found, err := finder.Find(t.Context(), quiet)
	require.NoError(t, err)
	assert.Equal(t, "tofu", path.Base(found))

	t.Setenv("PATH", "")
	unsigned := finder
	unsigned.Release.ArmoredPublicKey = ""
	_, err = unsigned.Find(t.Context(), quiet)
	require.ErrorContains(t, err, "unable to verify checksums signature")
	found, err = finder.Find(t.Context(), quiet)
	require.NoError(t, err)
	content, err := os.ReadFile(found)
	require.NoError(t, err)
	assert.Equal(t, "the program", string(content))
}
