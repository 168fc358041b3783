# From one head to three, and back. OpenTofu mocks a NIC's address anew in each run, so those cannot be compared.

mock_provider "opennebula" {
  mock_data "opennebula_virtual_network_address_ranges" {
    defaults = {
      address_ranges = [{
        id      = "0", ar_type = "IP4", ip4 = "192.0.2.10", size = 100, held_ips = [], custom = {}
        ip4_end = "", ip6 = "", ip6_end = "", ip6_global = "", ip6_global_end = "", ip6_ula = "", ip6_ula_end = "", mac = "", mac_end = "", global_prefix = "", ula_prefix = ""
      }]
    }
  }
  mock_resource "opennebula_image" { defaults = { id = "20" } }
  mock_resource "opennebula_virtual_network" { defaults = { id = "30" } }
  mock_resource "opennebula_security_group" { defaults = { id = "40" } }
}

override_module {
  target = module.lookups
  outputs = {
    templates = {
      debian = { id = 7, vcpu = 2, disk = [
        { image_id = 5, size = 8192, volatile_type = "", volatile_format = "", cache = "none", discard = "", io = "" },
        { image_id = -1, size = 512, volatile_type = "swap", volatile_format = "", cache = "", discard = "", io = "" },
      ] }
    }
    image_ids     = { rocky = 6 }
    network_ids   = { private = 3, outside = 4 }
    datastore_ids = { default = 1 }
  }
}

variables {
  cluster = { name = "demo", cidr = "192.0.2.0/24", allowed_ips = ["203.0.113.7/32"], data_gb = 100, network = "private", external_network = "outside", template = "debian" }
  machines = {
    head      = { address = "192.0.2.10", pool = "", image = "rocky" }
    head2     = { address = "192.0.2.11", pool = "", image = "rocky", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "192.0.2.12", pool = "", image = "rocky", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "192.0.2.13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "192.0.2.10", pool = "", image = "rocky" }
      login-001 = { address = "192.0.2.13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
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
    condition     = keys(output.addresses) == ["head", "head2", "head3", "login-001"] && keys(opennebula_virtual_network.public_address) == keys(output.addresses)
    error_message = "Each head must have an address in both networks."
  }
  assert {
    condition     = keys(opennebula_security_group.firewall) == ["cluster", "head", "login-login"] && alltrue([for name in ["head2", "head3"] : local.entrance_of[name] == "head"])
    error_message = "The heads must share one group."
  }
  assert {
    condition = [for key in ["head", "cluster"] : [for rule in opennebula_security_group.firewall[key].rule : "${rule.protocol} ${rule.ip}+${rule.size}" if rule.rule_type == "INBOUND"]] == [
      ["TCP 203.0.113.7+1"], ["ALL 192.0.2.0+256"],
    ]
    error_message = "Only allowed_ips may reach a head from outside, and machines must reach each other on every port."
  }
  assert {
    condition     = alltrue([for name in ["head2", "head3"] : [for nic in module.machines.vms[name].nic : [nic.network_id, length(nic.security_groups)]] == [[3, 1], [30, 1]]])
    error_message = "A further head must be in the cluster's network and a public one, with a group in each."
  }
  assert {
    condition     = jsonencode([for name in ["head", "head2", "head3"] : module.machines.vms[name].disk[*].image_id]) == jsonencode([[6, 20, null], [6, null], [6, null]])
    error_message = "Each head must boot the same image, and the first alone have the data disk."
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id])
    error_message = "Further heads must leave the other machines as they were."
  }
  assert {
    condition     = output.base == var.before.base && output.data_device == var.before.data_device
    error_message = "Further heads must leave the data disk and all that machines share as they were."
  }
}

run "a_further_head_is_made_anew" {
  plan_options {
    replace = [module.machines.opennebula_virtual_machine.machine["head2"]]
  }
  variables {
    before = run.three_heads
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id if name != "head2"]) && output.base == var.before.base
    error_message = "The other machines must stay."
  }
  assert {
    condition     = length(opennebula_virtual_network.public_address) == 4
    error_message = "The public addresses must stay reserved."
  }
}

run "the_first_head_is_made_anew" {
  plan_options {
    replace = [module.machines.opennebula_virtual_machine.machine["head"]]
  }
  variables {
    before = run.a_further_head_is_made_anew
  }
  assert {
    condition     = alltrue([for name, id in var.before.machine_ids : output.machine_ids[name] == id if name != "head"]) && output.base == var.before.base
    error_message = "The other machines must stay."
  }
  assert {
    condition     = length(opennebula_virtual_network.public_address) == 4
    error_message = "The public addresses must stay reserved."
  }
}

run "one_head_again" {
  variables {
    before = run.the_first_head_is_made_anew
    machines = {
      head      = { address = "192.0.2.10", pool = "", image = "rocky" }
      login-001 = { address = "192.0.2.13", pool = "login", allowed_ips = ["198.51.100.0/24"] }
    }
  }
  assert {
    condition     = length(output.machine_ids) == 2 && length(output.public_addresses) == 1 && alltrue([for name, id in output.machine_ids : var.before.machine_ids[name] == id])
    error_message = "Only the further heads may go."
  }
  assert {
    condition     = output.base == var.before.base && output.data_device == var.before.data_device
    error_message = "The data disk and all that machines share must stay."
  }
}
