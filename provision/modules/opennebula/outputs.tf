locals {
  entrances = { for name, _ in local.entrance_of : name => module.machines.made[name].addresses[contains(local.public, name) ? 1 : 0] }
}

output "ssh_host" {
  description = "The head's address in the external network, or else its own."
  value       = lookup(local.entrances, "head", null)
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "The data disk on the head. The provider cannot give a disk a serial number."
  value       = local.up ? "/dev/${local.targets[1]}" : null
}

output "machine_ids" {
  description = "By name."
  value       = { for name, machine in module.machines.made : name => machine.id }
}

output "addresses" {
  description = "In the cluster's network, by name."
  value       = { for name, machine in module.machines.made : name => machine.addresses[0] }
}

output "public_addresses" {
  description = "Where the login nodes and the further heads take SSH, by name."
  value       = { for name, address in local.entrances : name => address if name != "head" }
}

output "base" {
  description = "What the elastic module needs."
  value = local.up ? {
    firewall = { id = opennebula_security_group.firewall["cluster"].id, name = opennebula_security_group.firewall["cluster"].name }
    tags     = local.tags
    shapes   = { for pool, _ in var.cluster.elastic : pool => local.shapes["pool ${pool}"] }
  } : null
}
