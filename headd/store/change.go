package store

import (
	"fmt"
	"reflect"
	"strings"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// checkChange lets a new file add to the cluster, and refuses one that would take from what is running.
func (s *State) checkChange(file *spec.Cluster, request *hpcv1.ConfigureRequest) error {
	var problems []string
	keep := func(field string, old, wanted any) {
		if !reflect.DeepEqual(old, wanted) {
			problems = append(problems, field+" cannot change")
		}
	}
	keep("name", s.File.Name, file.Name)
	keep("provider.type", s.File.Provider.Type, file.Provider.Type)
	keep("the head's address and network.cidr", s.Cluster.GetHeadPrefix(), request.GetHeadPrefix())
	// A head that no node has joined may still be put right.
	if len(s.Joined) > 0 || s.File.Storage.Home.Source == spec.HomeExternal {
		keep("storage.home", s.File.Storage.Home, file.Storage.Home)
	}
	for _, old := range s.File.Pools {
		joined, wanted := s.joinedInPool[old.Name], file.Pool(old.Name)
		switch {
		case joined == 0:
		case wanted == nil || *wanted.Count < joined:
			problems = append(problems, fmt.Sprintf("pool %s must keep room for its %d nodes", old.Name, joined))
		default:
			keep("cpus of pool "+old.Name, old.CPUs, wanted.CPUs)
			keep("memory_mib of pool "+old.Name, old.MemoryMiB, wanted.MemoryMiB)
		}
	}
	kept := map[string]bool{}
	for _, user := range file.Users {
		kept[user.Name] = true
	}
	for _, user := range s.File.Users {
		if !kept[user.Name] {
			problems = append(problems, "user "+user.Name+" cannot be removed")
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return hpcv1.Refuse(hpcv1.Reason_REASON_UNSAFE_CHANGE,
		"cluster %s is left as it was: %s", s.File.Name, strings.Join(problems, "; "))
}
