// Package directory gives a machine the users of an LDAP server, through sssd, and runs such a server on the head.
package directory

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/agent/packages"
	"hpcagent/proto/hpcv1"
)

const (
	sssdUnit   = "sssd.service"
	sssdConfig = "/etc/sssd/sssd.conf"
	caFile     = "/etc/hpcagent-ldap-ca.pem"
	timeLimit  = 10 * time.Second
)

// ClientSoftware is sssd. On Debian, installing it also puts it into NSS and PAM.
var ClientSoftware = []packages.Software{
	{Files: []string{"/usr/lib/*-linux-*/sssd/libsss_ldap.so", "/usr/lib64/sssd/libsss_ldap.so"}, Apt: []string{"sssd-ldap"}, Dnf: []string{"sssd-ldap"}},
	{Files: []string{"/usr/lib/*-linux-*/libnss_sss.so.2", "/usr/lib64/libnss_sss.so.2"}, Apt: []string{"libnss-sss"}, Dnf: []string{"sssd-client", "authselect"}},
	{Files: []string{"/usr/lib/*-linux-*/security/pam_sss.so", "/usr/lib64/security/pam_sss.so"}, Apt: []string{"libpam-sss"}},
	{Files: systemAuthorities, Apt: []string{"ca-certificates"}, Dnf: []string{"ca-certificates"}},
}

var systemAuthorities = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

func hasDirectory(facts converge.Facts) bool { return facts.GetDirectory() != nil }

// Client runs sssd. New settings are tried first. Once they have worked, a server that is away fails no node, as sssd has a cache.
func Client(systemd *host.Systemd, needs ...string) converge.Step {
	machine := systemd.Host
	run := func(ctx context.Context, facts converge.Facts) (string, error) {
		old, err := machine.Read(sssdConfig)
		switch isOurs := strings.HasPrefix(old, host.Header); {
		case err != nil || !hasDirectory(facts) && !isOurs:
			return "", err
		case !hasDirectory(facts):
			return "", errors.Join(forget(ctx, machine), machine.Remove(caFile), machine.Remove(sssdConfig))
		case old != "" && !isOurs:
			return "", fmt.Errorf("this machine has a %s of its own; move it away, or take ldap out of the cluster file", sssdConfig)
		}
		if err := packages.Ensure(ctx, machine, "sssd", ClientSoftware...); err != nil {
			return "", err
		}
		if err := configure(ctx, machine, facts, old); err != nil {
			return "", err
		}
		_, err = systemd.Ensure(ctx, sssdUnit)
		return "", err
	}
	return converge.Step{Name: "ldap", Needs: append(needs, "packages", "hosts"), Watches: []converge.Topic{sssdUnit}, Wanted: hasDirectory, Run: run}
}

func configure(ctx context.Context, machine host.Host, facts converge.Facts, old string) error {
	directory, config := facts.GetDirectory(), renderConfig(machine, facts)
	// The first lines say which directory it is. Those after them follow the cluster's own users.
	identity, _, _ := strings.Cut(config, searchSettings)
	if oldCA, _ := machine.Read(caFile); !strings.HasPrefix(old, identity+searchSettings) || oldCA != directory.GetCa()+"\n" {
		if err := try(directory); err != nil {
			return err
		}
		if err := errors.Join(forget(ctx, machine), plugIn(ctx, machine)); err != nil {
			return err
		}
	}
	settings := host.File{Path: sssdConfig, Content: config, Mode: 0o600, Triggers: sssdUnit}
	// From 2.10 on, sssd's unit lets its own group read the file at every start.
	if info, err := os.Stat(machine.Path(sssdConfig)); err == nil && config == old && info.Mode().Perm() == 0o640 {
		settings.Mode = 0o640
	}
	return machine.Write(host.File{Path: caFile, Content: directory.GetCa() + "\n", Triggers: sssdUnit}, settings)
}

func try(directory *hpcv1.Directory) error {
	patience := timeLimit
	if directory.GetOnHead() {
		// It may still be installing the server.
		patience = 10 * time.Minute
	}
	connection, err := connect(directory)
	if err == nil {
		defer connection.Close()
		if _, err = connection.Search(&ldap.SearchRequest{BaseDN: directory.GetBase(), Filter: "(objectClass=*)", Attributes: []string{"1.1"}}); err != nil {
			err = fmt.Errorf("read %s: %w", directory.GetBase(), err)
		}
	}
	return converge.Patiently(patience, err)
}

// forget stops sssd and drops its caches, from which the users of an earlier directory would still be known.
func forget(ctx context.Context, machine host.Host) error {
	_, err := host.Run(ctx, "systemctl", "stop", sssdUnit)
	cached, _ := filepath.Glob(machine.Path("/var/lib/sss/db/*_hpcagent.ldb"))
	mapped, _ := filepath.Glob(machine.Path("/var/lib/sss/mc/*"))
	for _, path := range append(cached, mapped...) {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func plugIn(ctx context.Context, machine host.Host) (err error) {
	if !packages.UsesApt(machine) {
		_, err = host.Run(ctx, "authselect", "select", "sssd", "--force")
	}
	return err
}

// connect sends nothing before TLS is up and the server's certificate is checked.
func connect(directory *hpcv1.Directory) (connection *ldap.Conn, faults error) {
	for _, address := range directory.GetUrls() {
		connection, err := connectTo(address, directory)
		if err == nil {
			return connection, nil
		}
		faults = errors.Join(faults, fmt.Errorf("%s: %w", address, err))
	}
	return nil, faults
}

func connectTo(address string, directory *hpcv1.Directory) (*ldap.Conn, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: parsed.Hostname()}
	if directory.GetCa() != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(directory.GetCa()))
	}
	connection, err := ldap.DialURL(address, ldap.DialWithTLSConfig(config), ldap.DialWithDialer(&net.Dialer{Timeout: timeLimit}))
	if err != nil {
		return nil, err
	}
	connection.SetTimeout(timeLimit)
	if parsed.Scheme == "ldap" {
		err = connection.StartTLS(config)
	}
	if err == nil && directory.GetBindDn() != "" {
		err = connection.Bind(directory.GetBindDn(), directory.GetBindPassword())
	}
	if err != nil {
		_ = connection.Close()
		return nil, err
	}
	return connection, nil
}
