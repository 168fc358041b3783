package store

import (
	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

const (
	// Above the ids that distributions give to local accounts, so it is free on every node.
	firstUserID     = 20001
	firstOrdinaryID = 1000
	nobodyID        = 65534
)

// assignUsers gives each user the id that they had, else that of their account or kept home on the head,
// else one that nothing there uses. So no user inherits another's files.
func assignUsers(wanted []spec.User, previous, accounts []*hpcv1.User) ([]*hpcv1.User, error) {
	idOf, used := map[string]uint32{}, map[uint32]bool{}
	for _, known := range [][]*hpcv1.User{accounts, previous} {
		for _, user := range known {
			idOf[user.GetName()], used[user.GetId()] = user.GetId(), true
		}
	}
	users, owner := make([]*hpcv1.User, len(wanted)), map[uint32]string{}
	next := uint32(firstUserID)
	for i, user := range wanted {
		id, known := idOf[user.Name]
		if !known {
			for used[next] {
				next++
			}
			id, used[next] = next, true
		}
		if id < firstOrdinaryID || id == nobodyID {
			return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST,
				"user %s: on the head that account or /home/%[1]s has the system id %d; choose another name", user.Name, id)
		}
		if other, taken := owner[id]; taken {
			return nil, hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST,
				"users %s and %s: on the head their accounts or homes share the id %d", other, user.Name, id)
		}
		owner[id] = user.Name
		users[i] = &hpcv1.User{Name: user.Name, Id: id}
	}
	return users, nil
}
