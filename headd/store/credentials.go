package store

import (
	"regexp"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"google.golang.org/protobuf/proto"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/login"
)

// Nothing in a hash may be syntax to /etc/shadow.
var hashPattern = regexp.MustCompile(`^(\$[\w$./]+)?$`)

func (s *State) setCredentials(request *hpcv1.SetCredentialsRequest, now time.Time) error {
	wanted := request.GetCredentials()
	if wanted.GetRevision() != s.Credentials.GetRevision() {
		return hpcv1.Refuse(hpcv1.Reason_REASON_OUTDATED_CREDENTIALS, "another rotation has changed the credentials meanwhile")
	}
	if !hashPattern.MatchString(wanted.GetPasswordHash()) || slices.ContainsFunc(wanted.GetManagementKeys(), isNoBareKey) {
		return hpcv1.Refuse(hpcv1.Reason_REASON_BAD_REQUEST, "expected a password's hash, and public keys with no options")
	}
	s.putCredentials(now, request.GetActor(), proto.CloneOf(wanted))
	return nil
}

func isNoBareKey(line string) bool {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return err != nil || login.KeyLine(key) != line
}

func (s *State) putCredentials(now time.Time, actor string, next *hpcv1.Credentials) {
	old := s.Credentials
	next.Revision = old.GetRevision() + 1
	s.Credentials = next
	s.record(credentialsBucket, onlyKey, next)
	if hash := next.GetPasswordHash(); hash != "" && hash != old.GetPasswordHash() {
		s.audit(now, actor, "set the password of %s", s.File.Users[0].Name)
	}
	for _, key := range without(next.GetManagementKeys(), old.GetManagementKeys()) {
		s.audit(now, actor, "added the management key %s", login.Fingerprint(key))
	}
	for _, key := range without(old.GetManagementKeys(), next.GetManagementKeys()) {
		s.audit(now, actor, "revoked the management key %s", login.Fingerprint(key))
	}
}
