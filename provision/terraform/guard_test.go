package terraform

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func planWith(t *testing.T, section, resource, actions, details string) *Plan {
	t.Helper()
	var kind, name, key string
	_, _ = fmt.Sscan(resource, &kind, &name, &key)
	plan := &Plan{inputs: Inputs{Cluster: Cluster{Shares: map[string]Share{"/apps": {}}}, Machines: map[string]Machine{"head": {}, "compute-001": {}}}}
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"format_version": "1.2", %q: [
		{"address": "x", "mode": "managed", "type": %q, "name": %q, "index": %q, "change": {"actions": [%s] %s}}]}`,
		section, kind, name, key, actions, details), &plan.shown))
	return plan
}

func TestTheGuard(t *testing.T) {
	const (
		node, leaving = "openstack_compute_instance_v2 machine compute-001", "openstack_compute_instance_v2 machine compute-002"
		disk          = "ovh_cloud_storage_block_volume data"
		share         = "google_filestore_instance share /apps"
		replace       = `"delete", "create"`
	)
	permit := Permit{Machines: map[string]bool{"compute-002": true, "head": true}}
	for _, test := range []struct{ resource, actions, details, refusal string }{
		{node, `"create"`, "", ""},
		{leaving, `"delete"`, "", ""},
		{node, `"update"`, `, "before": {"metadata": {}, "access_ip_v4": "a"}, "after": {"metadata": {"a": "b"}}, "after_unknown": {"access_ip_v4": true}`, ""},
		{"openstack_networking_secgroup_rule_v2 ssh_from 203.0.113.7/32", `"delete"`, "", ""},
		{"openstack_networking_port_v2 port compute-001", `"update"`, `, "before": {"qos": "a"}, "after": {"qos": "b"}`, ""},

		{node, `"update"`, `, "before": {"image_name": "Debian 13"}, "after": {"image_name": "Debian 13 - old"}`, "change machine compute-001 (x) in image_name, which can wipe"},
		{node, `"update"`, `, "before": {"image_id": "a"}, "after": {}, "after_unknown": {"image_id": true}`, "in image_id"},
		{node, `"update"`, `, "before": {"flavor_name": "a"}, "after": {"flavor_name": "b"}`, "in flavor_name"},
		{node, `"update"`, `, "before": {"new_attribute": 1}, "after": {"new_attribute": 2}`, "in new_attribute"},
		{node, replace, `, "replace_paths": [["user_data"]]`, "replace machine compute-001 (x), because of user_data"},
		{node, `"create", "delete"`, "", "replace machine compute-001"},
		{node, `"forget"`, "", "remove machine compute-001"},
		{"openstack_compute_instance_v2 machine compute-009", `"delete"`, "", "remove machine compute-009"},
		{"hcloud_server bastion", replace, "", "replace bastion"},
		{"openstack_networking_port_v2 port compute-001", replace, "", "replace port compute-001"},
		{"ibm_resource_instance dns", `"delete"`, "", ""},
		{share, `"update"`, `, "before": {"file_shares": [1024]}, "after": {"file_shares": [2048]}`, ""},
		{share, replace, "", "replace share /apps"},
		{"opennebula_image data", replace, "", "replace data disk"},
		{disk, `"create"`, "", "make a blank data disk"},
		{disk, replace, "", "replace data disk"},
		{disk + " head", `"delete"`, "", "remove data disk"},
		{disk, `"update"`, `, "before": {"size": 100}, "after": {"size": 10}`, "in size"},
		{disk, `"update"`, `, "before": {"size": 100}, "after": {"size": 200}`, ""},
		{node, `"update"`, `, "before": {"size": 100}, "after": {"size": 200}`, "in size"},
	} {
		if err := planWith(t, "resource_changes", test.resource, test.actions, test.details).Guard(permit); test.refusal == "" {
			assert.NoError(t, err, test)
		} else {
			assert.ErrorContains(t, err, test.refusal)
		}
	}
	assert.NoError(t, planWith(t, "resource_changes", disk, replace, "").Guard(Permit{Data: true}))
	for resource, mayGo := range map[string]bool{"ibm_is_volume storage": true, "ibm_is_share share /old": true, share: false, disk: false} {
		plan := planWith(t, "resource_changes", resource, `"delete"`, "")
		assert.Error(t, plan.Guard(permit), resource)
		assert.Equal(t, mayGo, plan.Guard(Permit{Shares: true}) == nil, resource)
	}
	for _, resource := range []string{share, "ibm_is_volume storage"} {
		for _, actions := range []string{replace, `"delete"`} {
			plan := planWith(t, "resource_changes", resource, actions, "")
			assert.Error(t, plan.Guard(Permit{Data: true}), "a lost data disk says nothing of "+resource)
			assert.NoError(t, plan.Guard(Permit{Data: true, BlankShares: true}), resource)
		}
	}
	assert.ErrorContains(t, planWith(t, "resource_drift", share, `"delete"`, "").Guard(permit), "the cloud no longer shows the share /apps")
	assert.Error(t, planWith(t, "resource_drift", share, `"delete"`, "").Guard(Permit{Data: true}), "a restore makes no blank share unasked")
	assert.NoError(t, planWith(t, "resource_drift", share, `"delete"`, "").Guard(Permit{Data: true, Shares: true}))
	assert.ErrorContains(t, planWith(t, "resource_drift", disk, `"delete"`, "").Guard(permit), "the cloud no longer shows the data disk")
}
