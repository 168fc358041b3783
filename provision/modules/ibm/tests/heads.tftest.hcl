# From one head to three, and back.

mock_provider "ibm" {
  mock_data "ibm_resource_group" {
    defaults = { id = "group-id" }
  }
  mock_data "ibm_is_images" {
    defaults = { images = [
      { id = "12-10", name = "ibm-debian-12-10-minimal-amd64-1", architecture = "amd64", status = "available", access_tags = [], allowed_use = [], catalog_offering = [], checksum = null, crn = null, encryption = null, encryption_key = null, operating_system = [], os = null, remote = [], resource_group = [], source_volume = null, status_reasons = [], user_data_format = null, visibility = null, zones = [] },
    ] }
  }
  mock_data "ibm_is_instance_profiles" {
    defaults = { profiles = [
      { name = "bx2-2x8", vcpu_count = [{ value = 2, default = null, max = null, min = null, step = null, type = null, values = [] }], memory = [{ value = 8, default = null, max = null, min = null, step = null, type = null, values = [] }], gpu_count = [], availability_class = [{ values = ["standard"], default = null, type = null, value = null }], architecture = null, architecture_type = null, architecture_values = [], bandwidth = [], cluster_network_attachment_count = [], confidential_compute_modes = [], disks = [], family = null, gpu_manufacturer = [], gpu_memory = [], gpu_model = [], href = null, network_attachment_count = [], network_bandwidth_mode = [], network_interface_count = [], numa_count = [], port_speed = [], reservation_terms = [], secure_boot_modes = [], status = null, supported_cluster_network_profiles = [], supported_vcpu_count = [], threads_per_core = [], total_volume_bandwidth = [], vcpu_architecture = [], vcpu_burst_limit = [], vcpu_manufacturer = [], vcpu_percentage = [], volume_bandwidth_qos_modes = [], zones = [] },
    ] }
  }
  mock_resource "ibm_is_instance_volume_attachment" {
    defaults = { device = "02b7-11111111-2222-3333-4444-555555555555-abcde" }
  }
}

variables {
  cluster = { name = "demo", region = "eu-de", zone = "eu-de-1", allowed_ips = ["203.0.113.7/32"], data_gb = 100, login_subnet_cidr = "10.0.0.0/26", service_subnet_cidr = "10.0.0.64/26", subnet_cidr = "10.0.0.128/25" }
  machines = {
    head      = { address = "10.0.0.4", role = "head", pool = "", index = 0, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64" }
    head2     = { address = "10.0.0.5", role = "head", pool = "", index = 0, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "10.0.0.6", role = "head", pool = "", index = 0, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "10.0.0.7", role = "login", pool = "login", index = 1, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "10.0.0.4", role = "head", pool = "", index = 0, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64" }
      login-001 = { address = "10.0.0.7", role = "login", pool = "login", index = 1, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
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
    condition     = keys(ibm_is_security_group.firewall) == ["cluster", "head", "login-ssh"] && keys(ibm_is_security_group_rule.ssh_from) == ["head 203.0.113.7/32", "login-ssh 198.51.100.0/24"]
    error_message = "The heads must share one group, which admits only allowed_ips."
  }
  assert {
    condition     = ibm_is_security_group_rule.inner_rule[0].protocol == "any"
    error_message = "Machines must reach each other on every port."
  }
  assert {
    condition     = keys(ibm_is_instance_volume_attachment.disk_attachment) == ["head"]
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
    replace = [module.machines[0].ibm_is_instance.machine["head2"]]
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
    replace = [module.machines[0].ibm_is_instance.machine["head"]]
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
      head      = { address = "10.0.0.4", role = "head", pool = "", index = 0, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64" }
      login-001 = { address = "10.0.0.7", role = "login", pool = "login", index = 1, flavor = "bx2-2x8", image = "ibm-debian-12", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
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
    base = {
      resource_group = "group-id", tags = ["hpcagent:demo"], vpc = "vpc-id", subnet = "nodes", login_subnet = "login", cluster_firewall = "all"
      ssh_firewalls  = { "" = "head", login = "logins" }, images = { "ibm-debian-12 amd64" = "image-id" }, ssh_keys = [], placement_groups = {}
    }
  }
  assert {
    condition = alltrue([for name in ["head", "head2", "head3"] : alltrue([
      ibm_is_instance.machine[name].image == "image-id", ibm_is_virtual_network_interface.interface[name].subnet == "login",
      ibm_is_virtual_network_interface.interface[name].security_groups == toset(["all", "head"]),
    ])])
    error_message = "Each head must have the same image, subnet and groups."
  }
}
