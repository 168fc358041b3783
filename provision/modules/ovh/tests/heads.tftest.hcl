# From one head to three, and back.

mock_provider "ovh" {
  mock_resource "ovh_cloud_project_network_private" {
    defaults = { regions_openstack_ids = { SBG5 = "network-id" } }
  }
  mock_resource "ovh_cloud_floating_ip" {
    defaults = {
      id            = "203.0.113.9"
      current_state = { id = "floating-id", ip = "203.0.113.9", status = "", description = "", network = { id = "" }, associated_resource = { id = "", type = "" }, location = { region = "", availability_zone = "" } }
    }
  }
}

override_module {
  target  = module.offer
  outputs = { images = { "Debian 13" = "debian-id" }, flavors = { b3-8 = { id = "b3-8-id", vcpus = 2 } } }
}

variables {
  cluster = { name = "demo", cidr = "192.168.100.0/24", data_gb = 50, region = "SBG5", project = "p", vlan_id = 212, gateway = "s" }
  machines = {
    head      = { address = "192.168.100.50", flavor = "b3-8", image = "Debian 13", pool = "" }
    head2     = { address = "192.168.100.51", flavor = "b3-8", image = "Debian 13", pool = "", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "192.168.100.52", flavor = "b3-8", image = "Debian 13", pool = "", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "192.168.100.60", flavor = "b3-8", image = "Debian 13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "192.168.100.50", flavor = "b3-8", image = "Debian 13", pool = "" }
      login-001 = { address = "192.168.100.60", flavor = "b3-8", image = "Debian 13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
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
    condition     = keys(output.base.network.floating_ip_ids) == ["head", "head2", "head3", "login-001"] && length(ovh_cloud_storage_block_volume.data) == 1
    error_message = "Each head must have a floating IP, and there must be one volume."
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id]) && output.public_addresses["login-001"] == var.before.public_addresses["login-001"]
    error_message = "Further heads must leave the other machines as they were."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.base.network.gateway_id == var.before.base.network.gateway_id && output.base.network.subnet_id == var.before.base.network.subnet_id
    error_message = "Further heads must leave the first one's address and all that machines share as they were."
  }
}

run "a_further_head_is_made_anew" {
  plan_options {
    replace = [module.machines[0].ovh_cloud_project_instance.machine["head2"]]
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
    replace = [module.machines[0].ovh_cloud_project_instance.machine["head"]]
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
      head      = { address = "192.168.100.50", flavor = "b3-8", image = "Debian 13", pool = "" }
      login-001 = { address = "192.168.100.60", flavor = "b3-8", image = "Debian 13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
    }
  }
  assert {
    condition     = length(output.machine_ids) == 2 && length(output.public_addresses) == 1 && alltrue([for name, id in output.machine_ids : var.before.machine_ids[name] == id])
    error_message = "Only the further heads may go."
  }
  assert {
    condition     = output.ssh_host == var.before.ssh_host && output.base.network.gateway_id == var.before.base.network.gateway_id && output.base.network.subnet_id == var.before.base.network.subnet_id
    error_message = "The first head's address and all that machines share must stay."
  }
}
