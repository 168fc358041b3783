output "ssh_host" {
  description = "The head's public address."
  value       = lookup(local.public_addresses, "head", null)
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "The data disk on the head, by the link that Google's udev rules make."
  value       = "/dev/disk/by-id/google-${module.machines.data_device_name}"
}

output "machine_ids" {
  description = "By name."
  value       = module.machines.ids
}

output "public_addresses" {
  description = "Those of the login nodes and the further heads, by name."
  value       = { for name, address in local.public_addresses : name => address if name != "head" }
}

output "shares" {
  description = "SERVER:/EXPORT, by path."
  value       = { for path, share in google_filestore_instance.share : path => "${local.share_addresses[path]}:/${share.file_shares[0].name}" }
}

output "base" {
  description = "What the elastic module needs."
  value       = local.up ? local.base : null
}

output "spot_notice" {
  description = "Where a spot node learns that it is taken back."
  value = {
    url      = "http://169.254.169.254/computeMetadata/v1/instance/preempted"
    headers  = { Metadata-Flavor = "Google" }
    contains = "TRUE"
  }
}
