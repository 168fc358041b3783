# What the end-to-end tests cannot see, as their cloud passes no packets and boots from no volume.
mock_provider "openstack" {}

run "machines" {
  module {
    source = "./machines"
  }
  variables {
    prefix    = "demo"
    region    = null
    image_id  = "image-id"
    network   = { id = "network-id", subnet_id = "subnet-id", all_group = "all", head_group = "head" }
    user_data = {}
    machines = {
      head        = { address = "192.168.100.50", flavor = "b3-8", disk_gb = null }
      compute-001 = { address = "192.168.100.60", flavor = "b3-8", disk_gb = 40 }
    }
  }
  assert {
    condition     = openstack_networking_port_v2.port["compute-001"].security_group_ids == toset(["all"]) && contains(openstack_networking_port_v2.port["head"].security_group_ids, "head")
    error_message = "The head alone must take SSH from outside."
  }
  assert {
    condition     = length(openstack_compute_instance_v2.machine["head"].block_device) == 0 && openstack_compute_instance_v2.machine["head"].image_id == "image-id"
    error_message = "With no size, a machine must boot from its flavor's disk."
  }
  assert {
    condition     = [for disk in openstack_compute_instance_v2.machine["compute-001"].block_device : [disk.uuid, disk.volume_size, disk.delete_on_termination]] == [["image-id", 40, true]]
    error_message = "With a size, a machine must boot from a volume that goes with it."
  }
}
