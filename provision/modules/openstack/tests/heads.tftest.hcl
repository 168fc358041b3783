# From one head to three, and back.

mock_provider "openstack" {
  mock_data "openstack_images_image_ids_v2" {
    defaults = { ids = ["image-id"] }
  }
  mock_data "openstack_identity_auth_scope_v3" {
    defaults = { project_id = "project-id" }
  }
  mock_data "openstack_networking_subnet_v2" {
    defaults = { id = "site-id", network_id = "site-network-id", cidr = "10.1.0.0/24" }
  }
  mock_resource "openstack_sharedfilesystem_share_v2" {
    defaults = {
      export_locations = [{ path = "10.1.0.8:/slow", preferred = "false" }, { path = "[2001:db8::9]:/fast", preferred = "true" }, { path = "10.1.0.9:/fast", preferred = "true" }]
    }
  }
}

variables {
  cluster = { name = "demo", cidr = "10.1.0.0/24", allowed_ips = ["203.0.113.7/32"], data_gb = 50, region = "one", external_network = "outside" }
  machines = {
    head      = { address = "10.1.0.50", flavor = "b3-8", image = "debian", pool = "" }
    head2     = { address = "10.1.0.51", flavor = "b3-8", image = "debian", pool = "", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "10.1.0.52", flavor = "b3-8", image = "debian", pool = "", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "10.1.0.60", flavor = "b3-8", image = "debian", pool = "login", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "10.1.0.50", flavor = "b3-8", image = "debian", pool = "" }
      login-001 = { address = "10.1.0.60", flavor = "b3-8", image = "debian", pool = "login", allowed_ips = ["198.51.100.0/24"] }
    }
  }
}

run "three_heads" {
  variables {
    before = run.one_head
  }
  assert {
    condition     = toset(keys(output.machine_ids)) == toset(["head", "head2", "head3", "login-001"]) && toset(keys(output.public_addresses)) == toset(["head2", "head3", "login-001"])
    error_message = "The outputs must have the further heads."
  }
  assert {
    condition     = keys(output.base.network.login_groups) == ["login"]
    error_message = "Further heads must have no group of their own."
  }
  assert {
    condition     = alltrue([for name in ["head2", "head3"] : openstack_networking_floatingip_associate_v2.login_route[name].port_id == module.machines[0].port_ids[name]])
    error_message = "A further head's floating IP must lead to its port."
  }
  assert {
    condition     = openstack_compute_volume_attach_v2.data_attachment[*].instance_id == [output.machine_ids["head"]]
    error_message = "The first head alone must have the data disk."
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id]) && output.public_addresses["login-001"] == var.before.public_addresses["login-001"]
    error_message = "Further heads must leave the other machines as they were."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.base == var.before.base && output.data_device == var.before.data_device
    error_message = "Further heads must leave the first one's address, its disk and all that machines share as they were."
  }
}

run "a_further_head_is_made_anew" {
  plan_options {
    replace = [module.machines[0].openstack_compute_instance_v2.machine["head2"]]
  }
  variables {
    before = run.three_heads
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id if name != "head2"]) && output.base == var.before.base
    error_message = "The other machines must stay."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.public_addresses == var.before.public_addresses
    error_message = "The public addresses must stay."
  }
}

run "the_first_head_is_made_anew" {
  plan_options {
    replace = [module.machines[0].openstack_compute_instance_v2.machine["head"]]
  }
  variables {
    before = run.a_further_head_is_made_anew
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id if name != "head"]) && output.base == var.before.base
    error_message = "The other machines must stay."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.public_addresses == var.before.public_addresses
    error_message = "The public addresses must stay."
  }
}

run "one_head_again" {
  variables {
    before = run.the_first_head_is_made_anew
    machines = {
      head      = { address = "10.1.0.50", flavor = "b3-8", image = "debian", pool = "" }
      login-001 = { address = "10.1.0.60", flavor = "b3-8", image = "debian", pool = "login", allowed_ips = ["198.51.100.0/24"] }
    }
  }
  assert {
    condition     = length(output.machine_ids) == 2 && length(output.public_addresses) == 1 && alltrue([for name, id in output.machine_ids : var.before.machine_ids[name] == id])
    error_message = "Only the further heads may go."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.base == var.before.base && output.data_device == var.before.data_device
    error_message = "The first head's address, its disk and all that machines share must stay."
  }
}

run "heads_are_alike" {
  command = plan
  module {
    source = "./machines"
  }
  variables {
    prefix    = "demo"
    region    = null
    image_ids = { debian = "image-id" }
    network   = { id = "network-id", subnet_id = "subnet-id", all_group = "all", head_group = "head", login_groups = {} }
    machines = {
      head  = { address = "10.1.0.50", flavor = "b3-8", disk_gb = null, image = "debian", pool = "" }
      head2 = { address = "10.1.0.51", flavor = "b3-8", disk_gb = null, image = "debian", pool = "" }
    }
  }
  assert {
    condition = alltrue([for name, port in openstack_networking_port_v2.port : alltrue([
      openstack_compute_instance_v2.machine[name].image_id == "image-id", port.fixed_ip[0].subnet_id == "subnet-id", port.security_group_ids == toset(["all", "head"]),
    ])])
    error_message = "Each head must have the same image, subnet and groups."
  }
}

run "a_further_head_adds_only_its_address" {
  command = plan
  module {
    source = "./base"
  }
  variables {
    network          = { id = "network-id", subnet_id = "subnet-id" }
    external_network = "outside"
    logins           = { head2 = { pool = "", allowed_ips = ["203.0.113.7/32"] } }
  }
  assert {
    condition     = length(openstack_networking_secgroup_v2.login_firewall) + length(openstack_networking_secgroup_rule_v2.login_ssh_from) == 0 && keys(openstack_networking_secgroup_rule_v2.ssh_from) == ["203.0.113.7/32"]
    error_message = "The first head's rules must be the only ones for SSH."
  }
  assert {
    condition     = openstack_networking_floatingip_v2.login_address["head2"].description == "demo-head2"
    error_message = "The inventory finds an address by this description."
  }
}
