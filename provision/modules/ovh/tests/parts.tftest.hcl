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

variables {
  prefix         = "demo"
  project        = "p"
  region         = "SBG5"
  zone           = "zone-a"
  image_ids      = { debian = "debian-id" }
  head_volume_id = "volume-id"
  flavors        = { b3-8 = { id = "b3-8-id", vcpus = 2, image = "debian" } }
  base           = { network_id = "network-id", subnet_id = "subnet-id", gateway_id = "gateway-id", floating_ip_ids = { head = "floating-id", head2 = "second-id", login-001 = "login-id" }, ssh_key = "key" }
  user_data      = {}
}

run "network" {
  module {
    source = "./network"
  }
  variables {
    cluster    = { name = "demo", cidr = "192.168.100.0/24", region = "SBG5", project = "p", vlan_id = 212, dns = null }
    has_shares = false
  }
  assert {
    condition     = ovh_cloud_project_network_private.network.vlan_id == 212 && ovh_cloud_project_network_private.network.regions == toset(["SBG5"])
    error_message = "The network must be in its VLAN, and in one region only."
  }
  assert {
    condition     = output.ids.id == "network-id" && ovh_cloud_project_network_private_subnet_v2.subnet.dhcp
    error_message = "Nodes need DHCP, and the network's OpenStack id."
  }
}

run "a_share_is_refused_where_it_could_take_a_nodes_address" {
  command = plan
  module {
    source = "./network"
  }
  variables {
    cluster    = { name = "demo", cidr = "192.168.100.0/24", region = "SBG5", project = "p", vlan_id = 212, dns = null }
    has_shares = true
  }
  expect_failures = [ovh_cloud_project_network_private_subnet_v2.subnet]
}

run "gateway" {
  module {
    source = "./base"
  }
  variables {
    cluster = { name = "demo", region = "SBG5", project = "p", gateway = "s" }
    network = { id = "network-id", subnet_id = "subnet-id" }
    logins  = []
  }
  assert {
    condition     = ovh_cloud_project_gateway.gateway.network_id == "network-id" && ovh_cloud_project_gateway.gateway.subnet_id == "subnet-id"
    error_message = "Nodes need a gateway in their subnet."
  }
}

run "machines" {
  module {
    source = "./machines"
  }
  variables {
    machines = {
      head        = { address = "192.168.100.50", flavor = "b3-8", cpus = null, image = "debian" }
      head2       = { address = "192.168.100.51", flavor = "b3-8", cpus = null, image = "debian" }
      login-001   = { address = "192.168.100.61", flavor = "b3-8", cpus = null, image = "debian" }
      compute-001 = { address = "192.168.100.60", flavor = "b3-8", cpus = 2, image = "debian" }
    }
  }
  assert {
    condition     = alltrue([for machine in ovh_cloud_project_instance.machine : !one(machine.network).public])
    error_message = "No machine may be on the public network."
  }
  assert {
    condition     = { for name, machine in ovh_cloud_project_instance.machine : name => join("", one(one(machine.network).private).floating_ip[*].id) } == { head = "floating-id", head2 = "second-id", login-001 = "login-id", compute-001 = "" }
    error_message = "Only heads and login nodes may have floating IPs."
  }
  assert {
    condition     = one(ovh_cloud_project_instance.machine["head"].boot_from).volume_id == "volume-id" && one(ovh_cloud_project_instance.machine["compute-001"].boot_from).image_id == "debian-id"
    error_message = "The head must boot from the data disk, and nodes from the image."
  }
  assert {
    condition     = [for disk in ovh_cloud_project_instance.machine["head2"].boot_from : compact([disk.image_id, disk.volume_id])] == [tolist(["debian-id"])]
    error_message = "A further head must boot from the image."
  }
  assert {
    condition     = alltrue([for machine in ovh_cloud_project_instance.machine : one(one(one(machine.network).private).network).subnet_id == "subnet-id"])
    error_message = "All machines must be in one subnet."
  }
  assert {
    condition     = one(one(ovh_cloud_project_instance.machine["compute-001"].network).private).ip == "192.168.100.60"
    error_message = "A node must have its planned address."
  }
  assert {
    condition     = alltrue([for machine in ovh_cloud_project_instance.machine : machine.availability_zone == "zone-a"])
    error_message = "All machines must be in the zone of the head's volume."
  }
}

run "more_cpus_than_the_flavor_has_fail_the_plan" {
  command = plan
  module {
    source = "./machines"
  }
  variables {
    machines = { compute-001 = { address = "192.168.100.60", flavor = "b3-8", cpus = 4, image = "debian" } }
  }
  expect_failures = [terraform_data.flavor]
}
