# From one head to three, and back.

mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
  mock_data "aws_ami_ids" {
    defaults = { ids = ["ami-2", "ami-1"] }
  }
  mock_data "aws_ami" {
    defaults = {
      architecture          = "x86_64"
      root_device_name      = "/dev/xvda"
      block_device_mappings = [{ device_name = "/dev/xvda", ebs = { volume_size = "8" }, no_device = "", virtual_name = "" }]
    }
  }
  mock_data "aws_ec2_instance_type" {
    defaults = {
      default_vcpus                  = 4
      hypervisor                     = "nitro"
      supported_architectures        = ["x86_64"]
      supported_usages_classes       = ["on-demand", "spot"]
      supported_placement_strategies = ["cluster", "spread"]
    }
  }
  mock_data "aws_ec2_instance_type_offerings" {
    defaults = { instance_types = ["c7i.xlarge"] }
  }
}

variables {
  cluster = {
    name              = "demo", cidr = "10.0.0.0/16", allowed_ips = ["203.0.113.7/32"], data_gb = 10, region = "eu-west-1", zone = "eu-west-1a"
    login_subnet_cidr = "10.0.0.0/26", service_subnet_cidr = "10.0.0.64/26", subnet_cidr = "10.0.0.128/25"
  }
  machines = {
    head      = { address = "10.0.0.4", role = "head", pool = "", flavor = "c7i.xlarge" }
    head2     = { address = "10.0.0.5", role = "head", pool = "", flavor = "c7i.xlarge", allowed_ips = ["203.0.113.7/32"] }
    head3     = { address = "10.0.0.6", role = "head", pool = "", flavor = "c7i.xlarge", allowed_ips = ["203.0.113.7/32"] }
    login-001 = { address = "10.0.0.7", role = "login", pool = "login", flavor = "c7i.xlarge", allowed_ips = ["198.51.100.0/24"] }
  }
  user_data = {}
}

run "one_head" {
  variables {
    machines = {
      head      = { address = "10.0.0.4", role = "head", pool = "", flavor = "c7i.xlarge" }
      login-001 = { address = "10.0.0.7", role = "login", pool = "login", flavor = "c7i.xlarge", allowed_ips = ["198.51.100.0/24"] }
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
    condition     = keys(aws_security_group.ssh_firewall) == ["head", "login"] && keys(aws_vpc_security_group_ingress_rule.ssh_from) == ["head 203.0.113.7/32", "login 198.51.100.0/24"]
    error_message = "The heads must share one group, which admits only allowed_ips."
  }
  assert {
    condition     = aws_vpc_security_group_ingress_rule.inner_rule[0].ip_protocol == "-1"
    error_message = "Machines must reach each other on every port."
  }
  assert {
    condition     = aws_volume_attachment.data_attachment[*].instance_id == [output.machine_ids["head"]]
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
    replace = [module.machines[0].aws_instance.machine["head2"]]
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
    replace = [module.machines[0].aws_instance.machine["head"]]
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
      head      = { address = "10.0.0.4", role = "head", pool = "", flavor = "c7i.xlarge" }
      login-001 = { address = "10.0.0.7", role = "login", pool = "login", flavor = "c7i.xlarge", allowed_ips = ["198.51.100.0/24"] }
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
    prefix = "demo"
    base = {
      images           = { head = { id = "ami-head", gb = 8 }, login = { id = "ami-login", gb = 8 } }
      placement_groups = {}
      subnets          = { login = "subnet-login", nodes = "subnet-nodes" }
      cluster_group    = "sg-all"
      ssh_groups       = { head = "sg-head", login = "sg-login" }
    }
  }
  assert {
    condition = alltrue([for name in ["head", "head2", "head3"] : alltrue([
      aws_instance.machine[name].ami == "ami-head", aws_network_interface.interface[name].subnet_id == "subnet-login",
      aws_network_interface.interface[name].security_groups == toset(["sg-all", "sg-head"]),
    ])])
    error_message = "Each head must have the same image, subnet and groups."
  }
}
