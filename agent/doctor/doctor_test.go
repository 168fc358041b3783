package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hpcagent/agent/converge"
	"hpcagent/proto/hpcv1"
)

// The other checks need a cluster, and are among the end-to-end tests.
func TestClocksMountsAndVersionsAreFindings(t *testing.T) {
	self := &hpcv1.Host{Name: "head", Address: "127.0.0.1"}
	problems := func(skew time.Duration, mounted string) map[string]string {
		facts := converge.Facts{Desired: &hpcv1.Desired{
			Self: self, Head: self, NoScheduler: true, Home: &hpcv1.Home{Kind: hpcv1.HomeKind_HOME_KIND_LOCAL},
			Storage: &hpcv1.Storage{Mounts: []*hpcv1.Mount{{Path: mounted}}},
		}}
		found := map[string]string{}
		for _, finding := range Examine(t.Context(), facts, nil, skew).GetFindings() {
			found[finding.GetCheck()] = finding.GetProblem()
		}
		return found
	}
	well, unwell := problems(4*time.Second, "/proc"), problems(-6*time.Second, "/apps/none")
	assert.Empty(t, well["clocks"]+well["mounts"])
	assert.Equal(t, "the clock is over 5s off the head's", unwell["clocks"])
	assert.Equal(t, "not mounted: /apps/none", unwell["mounts"])

	report := &Report{places: map[[2]string]int{}}
	var answers []*hpcv1.Answer
	for _, machine := range [][2]string{{"head", "24.11.5"}, {"a-001", "24.11.3"}, {"a-002", "24.11.3"}, {"a-003", "24.11.5"}, {"a-004", "24.11.1"}} {
		answers = append(answers, &hpcv1.Answer{Name: machine[0], Kind: &hpcv1.Answer_Examination{Examination: &hpcv1.Examination{SlurmVersion: machine[1]}}})
	}
	report.addAnswers(answers)
	assert.Regexp(t, `^slurm on a-\[001-002]: it has 24.11.3, and the head 24.11.5\n.*\n\nslurm on a-004: it has 24.11.1,`, report.String())
}
