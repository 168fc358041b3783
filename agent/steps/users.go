package steps

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"hpcagent/agent/converge"
	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

// Users adds the cluster's accounts. Homes are made where they are stored, as root is nobody over NFS.
func Users(machine host.Host) converge.Step {
	return converge.Step{Name: "users", Needs: []string{"disk"}, Run: func(ctx context.Context, facts converge.Facts) (string, error) {
		accounts, err := machine.Accounts()
		if err != nil {
			return "", err
		}
		for _, user := range facts.GetUsers() {
			home := "--create-home"
			if mountsHome(facts) || machine.Exists(homeOf(user)) {
				home = "--no-create-home"
			}
			options := []string{home, "--home-dir", homeOf(user), "--shell", "/bin/bash", "--key", "HOME_MODE=0700"}
			if err := accounts.Ensure(ctx, user.GetName(), int(user.GetId()), options...); err != nil {
				return "", err
			}
		}
		return "", nil
	}}
}

func homeOf(user *hpcv1.User) string { return "/home/" + user.GetName() }

// makeRemoteHomes is for an external server, where only its admin can do it if root is squashed.
func makeRemoteHomes(machine host.Host, facts converge.Facts) error {
	for _, user := range facts.GetUsers() {
		id := int(user.GetId())
		if machine.Exists(homeOf(user)) {
			continue
		}
		if err := machine.MakeDir(homeOf(user), 0o700, host.Owner{UID: id, GID: id}); err != nil {
			// A folder that root made but could not give away would pass for the home next time.
			_ = machine.Remove(homeOf(user))
			return fmt.Errorf("%w; on %s, make %s/%s with owner %d", err, facts.GetHome().GetServer(), facts.GetHome().GetPath(), user.GetName(), id)
		}
	}
	return nil
}

// KnownAccounts lists the ids in use on a machine: by folders in /home and then, which counts for more, by its users.
// Groups come without a name, as they only rule an id out.
func KnownAccounts(machine host.Host) ([]*hpcv1.User, error) {
	accounts, err := machine.Accounts()
	if err != nil {
		return nil, err
	}
	var known []*hpcv1.User
	homes, _ := os.ReadDir(machine.Path("/home")) // a machine may have none
	for _, home := range homes {
		var stat syscall.Stat_t
		if syscall.Stat(machine.Path("/home/"+home.Name()), &stat) == nil {
			known = append(known, &hpcv1.User{Name: asText(home.Name()), Id: stat.Uid})
		}
	}
	for _, account := range accounts.Users {
		known = append(known, &hpcv1.User{Name: asText(account.Name), Id: uint32(account.Uid)})
	}
	for _, group := range accounts.Groups {
		known = append(known, &hpcv1.User{Id: uint32(group.Gid)})
	}
	return known, nil
}

func asText(name string) string { return string([]rune(name)) }
