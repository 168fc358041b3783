package headd

import (
	"sync"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
	"hpcagent/proto/trust"
)

// addSite gives a machine of the pool its part of what the file adds to the bare cluster.
func (v *view) addSite(desired *hpcv1.Desired, pool *spec.Pool) {
	desired.Users, desired.Groups = v.people().users, v.people().groups
	desired.Role, desired.NoScheduler = pool.Role.Proto(), !v.file.HasSlurm()
	desired.Packages, desired.Gpus, desired.Smt = v.file.PackagesOf(pool), pool.GPUCount(), pool.SMT
	desired.Storage, desired.Access = v.storage(pool), v.access(pool)
	desired.Directory, desired.Accounting = v.directory(pool), v.accounting(pool)
	for _, script := range v.file.Scripts {
		if script.Only.Picks(pool) {
			desired.Scripts = append(desired.Scripts, &hpcv1.Script{Name: script.Name, Content: script.Run + "\n", Timeout: script.Timeout.Proto()})
		}
	}
}

func (v *view) access(pool *spec.Pool) *hpcv1.Access {
	access := &hpcv1.Access{NeedsJob: *v.file.Slurm.SSHNeedsJob, Closed: pool.Role == spec.RoleStorage || pool.Role == spec.RoleHead && !*v.file.Head.UserLogins}
	if pool.Role == spec.RoleLogin {
		access.HostKey = trust.LoginHostKey(v.cluster.GetServerKeys(), pool.Name)
	}
	allowedIPs := pool.AllowedIPs
	// 'up' writes the rules of the one head that it reaches.
	if pool.Role == spec.RoleHead && len(v.cluster.GetHeads()) > 1 {
		allowedIPs = v.file.Network.AllowedIPs
	}
	for _, allowed := range allowedIPs {
		if v.file.HeadFirewallsItself() {
			access.Firewall = append(access.Firewall, string(allowed))
		}
	}
	return access
}

func (v *view) directory(pool *spec.Pool) *hpcv1.Directory {
	ldap, keys := v.file.LDAP, v.cluster.GetServerKeys()
	if ldap == nil {
		return nil
	}
	directory := &hpcv1.Directory{
		Urls: ldap.URLs, Base: ldap.Base, Ca: ldap.CA, Filter: ldap.Filter, Passwords: ldap.Passwords, OnHead: ldap.OnHead,
		BindDn: ldap.BindDN, BindPassword: v.cluster.GetPasswords().GetLdap(),
	}
	if ldap.OnHead {
		directory.Urls, directory.Ca = []string{"ldaps://" + spec.HeadName}, keys.GetLdapCertificate()
	}
	if ldap.OnHead && pool.Role == spec.RoleHead {
		directory.ServerKey = keys.GetLdapKey()
	}
	return directory
}

func (v *view) accounting(pool *spec.Pool) *hpcv1.Accounting {
	switch wanted := v.file.Accounting; {
	case !wanted.On:
		return nil
	case pool.Role != spec.RoleHead:
		return &hpcv1.Accounting{}
	default:
		return wanted.Proto(v.cluster.GetPasswords().GetDatabase())
	}
}

// Preview is what a machine of the pool would be told of the file, with no cluster and so with no ids and no keys.
func Preview(file *spec.Cluster, pool *spec.Pool) *hpcv1.Desired {
	v := &view{file: file, people: sync.OnceValue(func() people { return peopleOf(file, nil) })}
	desired := &hpcv1.Desired{Pool: pool.Name, Home: v.home()}
	v.addSite(desired, pool)
	return desired
}
