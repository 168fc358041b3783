locals {
  public_addresses = merge(module.machines[*].public_addresses...)
}

output "ssh_host" {
  description = "The head's floating IP."
  value       = lookup(local.public_addresses, "head", null)
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "The data disk on the head. It is another each time that the disk is attached."
  value       = lookup(local.devices, "data", null)
}

output "storage_device" {
  description = "As data_device, on the storage node."
  value       = lookup(local.devices, "storage", null)
}

output "machine_ids" {
  description = "By name."
  value       = merge(module.machines[*].ids...)
}

output "public_addresses" {
  description = "The floating IPs of the login nodes and the further heads, by name."
  value       = { for name, address in local.public_addresses : name => address if name != "head" }
}

output "shares" {
  description = "SERVER:/EXPORT, by path."
  value       = { for path, target in ibm_is_share_mount_target.mount_target : path => target.mount_path }
}

output "base" {
  description = "What the elastic module needs."
  value       = local.base
}
