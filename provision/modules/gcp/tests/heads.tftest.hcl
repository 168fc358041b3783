# From one head to three, and back.

mock_provider "google" {
  mock_resource "google_compute_network" {
    defaults = { id = "projects/hpc/global/networks/demo" }
  }
  mock_resource "google_compute_subnetwork" {
    defaults = { id = "projects/hpc/regions/europe-west4/subnetworks/demo" }
  }
  mock_data "google_compute_image" {
    defaults = { self_link = "projects/debian-cloud/global/images/first", disk_size_gb = 10 }
  }
  mock_data "google_compute_machine_types" {
    defaults = { machine_types = [{
      name                     = "any", description = "", self_link = "", guest_cpus = 4, memory_mb = 16384, is_shared_cpus = false
      maximum_persistent_disks = 16, maximum_persistent_disks_size_gb = 1000, accelerators = [], deprecated = []
    }] }
  }
}

variables {
  cluster = {
    name = "demo", project = "hpc", region = "europe-west4", zone = "europe-west4-a", cidr = "10.0.0.0/24", allowed_ips = ["203.0.113.7/32"], data_gb = 100
  }
  machines = {
    head      = { address = "10.0.0.50", pool = "", index = 0, flavor = "n2-standard-4", arch = "amd64" }
    head2     = { address = "10.0.0.51", pool = "", index = 0, flavor = "n2-standard-4", arch = "amd64", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "10.0.0.52", pool = "", index = 0, flavor = "n2-standard-4", arch = "amd64", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "10.0.0.70", pool = "login", index = 1, flavor = "n2-standard-4", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "10.0.0.50", pool = "", index = 0, flavor = "n2-standard-4", arch = "amd64" }
      login-001 = { address = "10.0.0.70", pool = "login", index = 1, flavor = "n2-standard-4", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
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
    condition     = keys(module.base[0].firewall) == ["demo-deny-v4", "demo-deny-v6", "demo-head-ssh", "demo-inside", "demo-login-ssh"] && module.base[0].firewall["demo-head-ssh"].source_ranges == toset(["203.0.113.7/32"])
    error_message = "The heads must share one rule, which admits only allowed_ips."
  }
  assert {
    condition     = one(module.base[0].firewall["demo-inside"].allow).protocol == "all"
    error_message = "Machines must reach each other on every port."
  }
  assert {
    condition = alltrue([for name, vm in module.machines.made.machines : alltrue([
      vm.tags == toset(["demo", "demo-head"]), vm.network_interface[0].subnetwork == output.base.subnet,
      vm.boot_disk[0].initialize_params[0].image == output.base.images["debian-cloud/debian-13"],
      vm.network_interface[0].access_config[0].nat_ip == google_compute_address.public_address[name].address,
    ]) if name != "login-001"])
    error_message = "Each head must have the same tags, subnetwork and image, and a public address of its own."
  }
  assert {
    condition     = [for name, vm in module.machines.made.machines : name if length(vm.attached_disk) > 0] == ["head"]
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
    replace = [module.machines.google_compute_instance.machine["head2"]]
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
    replace = [module.machines.google_compute_instance.machine["head"]]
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
      head      = { address = "10.0.0.50", pool = "", index = 0, flavor = "n2-standard-4", arch = "amd64" }
      login-001 = { address = "10.0.0.70", pool = "login", index = 1, flavor = "n2-standard-4", arch = "amd64", allowed_ips = ["198.51.100.0/24"] }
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
