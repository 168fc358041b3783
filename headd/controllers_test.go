package headd

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hpcagent/proto/hpcv1"
)

func TestWhichHeadsAreFenced(t *testing.T) {
	for name, test := range map[string]struct {
		heads  int
		before string
		// Whom each connected head takes to be in charge. head2 reports last.
		says   map[string]string
		fenced []string
	}{
		"none while all agree":             {3, "head2", map[string]string{"head": "head2", "head3": "head2"}, nil},
		"one that was in charge, and left": {2, "head", nil, []string{"head"}},
		"one that goes on claiming it":     {3, "head", map[string]string{"head": "head", "head3": "head2"}, []string{"head"}},
		"an earlier one that is away":      {3, "head2", map[string]string{"head3": "head2"}, []string{"head"}},
		"not a later one":                  {3, "head2", map[string]string{"head": "head2"}, nil},
		"not the only other one":           {2, "head2", nil, nil},
	} {
		heads := newRoster()
		for head, inCharge := range test.says {
			heads.connect(head, nil, nil).controller = &hpcv1.Controller{InCharge: inCharge}
		}
		agreed := heads.agree(&hpcv1.Controller{InCharge: test.before}, "head2", test.heads, heads.connect("head2", nil, nil), &hpcv1.Controller{InCharge: "head2"})
		assert.Equal(t, "head2", agreed.GetInCharge(), name)
		assert.Equal(t, test.fenced, agreed.GetDeposed(), name)
	}
}
