package provision

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
	"hpcagent/proto/spec"
)

// How long an sshd gets to show that it is there.
const greetingLimit = 5 * time.Second

// door is a head's sshd, as this machine reaches it.
type door struct {
	name string
	login.Server
}

func (c *Cluster) furtherHeads() []Machine {
	return slices.DeleteFunc(slices.Clone(c.state.Machines), func(machine Machine) bool { return !spec.IsHead(machine.Name) || machine.Name == spec.HeadName })
}

func (c *Cluster) furtherAddresses() (addresses []netip.Addr) {
	for _, head := range c.furtherHeads() {
		if head.Address.IsValid() {
			addresses = append(addresses, head.Address)
		}
	}
	return addresses
}

// doors lists the first head, and those of the others whose host keys are known.
func (c *Cluster) doors() []door {
	doors := []door{{spec.HeadName, c.sshServer()}}
	for _, head := range c.furtherHeads() {
		if head.HostKey != "" && !head.isNew() {
			doors = append(doors, door{head.Name, login.Server{Address: head.Public, Fingerprints: []string{login.Fingerprint(head.HostKey)}}})
		}
	}
	return doors
}

// openDoors leaves out the heads that are to be replaced, and those whose sshd does not greet within a moment of another's.
// If none greets it returns all, so that logging in finds out why.
func (c *Cluster) openDoors(ctx context.Context) []door {
	const moment = 500 * time.Millisecond
	doors := c.doors()
	if staying := slices.DeleteFunc(c.doors(), func(each door) bool { return slices.Contains(c.intent.replace, each.name) }); len(staying) > 0 {
		doors = staying
	}
	if len(doors) == 1 {
		return doors
	}
	ctx, cancel := context.WithTimeout(ctx, greetingLimit)
	defer cancel()
	greeted := make(chan string, len(doors))
	for _, each := range doors {
		go func() { greeted <- map[bool]string{true: each.name}[greets(ctx, each.Address)] }()
	}
	var open []string
	for range doors {
		if name := <-greeted; name != "" {
			open = append(open, name)
			time.AfterFunc(moment, cancel)
		}
	}
	if len(open) == 0 {
		return doors
	}
	return slices.DeleteFunc(doors, func(each door) bool { return !slices.Contains(open, each.name) })
}

func greets(ctx context.Context, address string) bool {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	_, err = io.ReadFull(connection, []byte{0})
	return err == nil
}

// dialHead logs in to a head that has a leader or, failing that, to any.
func (c *Cluster) dialHead(ctx context.Context) (found *headConnection, err error) {
	doors := c.openDoors(ctx)
	for at, each := range doors {
		head, dialErr := c.dialDoor(ctx, each)
		switch {
		case dialErr != nil && at == 0:
			err = dialErr
		case dialErr != nil:
		case found == nil && at == len(doors)-1 || head.storedFile(ctx) != nil:
			found.close()
			return head, nil
		case found == nil:
			found = head
		default:
			head.close()
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, err
}

// noteHostKeys keeps those that further heads have given as they joined, and reports whether any is new.
func (c *Cluster) noteHostKeys(status *hpcv1.Status) (news bool) {
	for _, member := range status.GetMembers() {
		if name := member.GetHost().GetName(); spec.IsHead(name) && name != spec.HeadName {
			if at := slices.Index(c.machineNames(), name); at >= 0 && c.state.Machines[at].HostKey != member.GetSshHostKey() {
				c.state.Machines[at].HostKey, news = member.GetSshHostKey(), true
			}
		}
	}
	return news
}

// headToken is empty unless the first head is new and the others have a place for it.
func (c *Cluster) headToken(ctx context.Context) (token string, err error) {
	if !c.state.formed() || !c.state.Machines[0].isNew() || c.intent.restore != nil {
		return "", nil
	}
	for _, each := range c.doors()[1:] {
		other, unreachable := c.dialDoor(ctx, each)
		if unreachable != nil {
			continue
		}
		if heads := other.storedFile(ctx).GetHeads(); len(heads) > 0 && heads[0].GetId() == "" {
			err = other.withAdmin(ctx, func(head login.Head) error {
				response, err := head.Admin.CreateToken(ctx, &hpcv1.CreateTokenRequest{ForHead: true, Lifetime: durationpb.New(cloudBootLimit)})
				token = response.GetToken()
				return err
			})
		}
		if other.close(); token != "" {
			return token, nil
		}
	}
	return "", err
}

// regainQuorum comes before a lost head is replaced, as nothing can be changed while too few are left.
func (c *Cluster) regainQuorum(ctx context.Context, lost []string, approve func(Plan) error, progress Progress) error {
	if len(lost) == 0 {
		return nil
	}
	return c.withHead(ctx, func(head *headConnection) error {
		if head.storedFile(ctx) != nil {
			return nil
		}
		note := fmt.Sprintf("Changes are paused without %s. This takes it out for good, so that the heads can go on without it.", spec.Few(lost))
		if err := approve(Plan{Machines: c.state.Machines, Notes: []string{note}}); err != nil {
			return err
		}
		return head.sudoSaying(ctx, nil, nil, progress.Note, head.asActor(append([]string{"node", "remove", "--yes", "--gone"}, lost...)...)...)
	})
}
