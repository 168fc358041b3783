package spec

import (
	"crypto/x509"
	"fmt"
	"strings"

	ldapclient "github.com/go-ldap/ldap/v3"
)

// LDAP is a directory of users, with the attributes of RFC 2307.
type LDAP struct {
	OnHead    bool     `json:"-"`
	URLs      []string `json:"urls" jsonschema:"required" help:"Servers of one directory, tried in order. ldap:// must offer StartTLS."`
	Base      string   `json:"base" jsonschema:"required" help:"Such as dc=example,dc=org."`
	CA        string   `json:"ca" help:"The certificate, in PEM, of the authority behind the servers. Default: those that the system trusts."`
	BindDN    string   `json:"bind_dn" help:"An account that may only read. Its password comes from HPCAGENT_LDAP_PASSWORD. Default: anonymous."`
	Filter    string   `json:"filter" help:"Which accounts belong here, such as (memberOf=cn=hpc,ou=groups,dc=example,dc=org). Default: all."`
	Passwords bool     `json:"passwords" help:"Whether sshd takes these users' passwords, whatever it does for others. Default: false."`
}

// The environment variables with the passwords of servers that the file names.
const (
	LDAPPasswordVariable     = "HPCAGENT_LDAP_PASSWORD"
	DatabasePasswordVariable = "HPCAGENT_DATABASE_PASSWORD"
)

// To sssd, a question mark would end a base or a filter.
var ldapText = lazily(`^[^[:cntrl:]?]+$`)

func (*LDAP) useSettings() {}

func (l *LDAP) useWord(word string) error {
	if l.OnHead = true; word != HeadName {
		return fmt.Errorf("expected head, or {urls: ..., base: ...} of an existing server, not %+q", shorten(word))
	}
	return nil
}

func (c *Cluster) checkLDAP(r *report) {
	ldap := c.LDAP
	if ldap == nil || ldap.OnHead {
		return
	}
	require(r, "ldap.urls", len(ldap.URLs) > 0, "list at least one, such as ldaps://ldap.example.org")
	for i, text := range ldap.URLs {
		checkPattern(r, fmt.Sprintf("ldap.urls[%d]", i), text, ldapURL(), "a URL such as ldaps://ldap.example.org")
	}
	checkDN(r, "ldap.base", ldap.Base)
	if ldap.BindDN != "" {
		checkDN(r, "ldap.bind_dn", ldap.BindDN)
	}
	if ldap.Filter != "" && !strings.HasPrefix(ldap.Filter, "(") {
		ldap.Filter = "(" + ldap.Filter + ")"
	}
	const deepest = 100
	if ldap.Filter != "" && (!ldapText().MatchString(ldap.Filter) || strings.Count(ldap.Filter, "(") > deepest || !isFilter(ldap.Filter)) {
		r.add("ldap.filter", "expected an LDAP filter on one line, with no ? and at most %d brackets", deepest)
	}
	if strings.Contains(ldap.CA, "PRIVATE KEY") || ldap.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(ldap.CA)) {
		r.add("ldap.ca", "expected the lines of a certificate in PEM, and no key, after 'ca: |'")
	}
}

var ldapURL = lazily(`^ldaps?://[A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?/?$`)

func isFilter(text string) bool {
	_, err := ldapclient.CompileFilter(text)
	return err == nil
}

func checkDN(r *report, field, text string) {
	const expected = "a distinguished name such as dc=example,dc=org"
	checkPattern(r, field, text, ldapText(), expected)
	if _, err := ldapclient.ParseDN(text); err != nil {
		r.add(field, "expected %s, not %+q", expected, shorten(text))
	}
}
