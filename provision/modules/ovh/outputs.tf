output "ssh_host" {
  description = "The head's floating IP."
  value       = one(module.base[*].public_address)
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "None: the head boots from the data disk."
  value       = null
}

output "machine_ids" {
  description = "By name."
  value       = local.up ? module.machines[0].ids : {}

  precondition {
    condition     = length(local.misplaced) == 0
    error_message = "Hosts 1 to 49 of ${var.cluster.cidr} are the cloud's. Give ${join(", ", local.misplaced)} an address from host 50 onward."
  }
  # The provider crashes on an instance's group block: it declares group_id there, and reads id.
  precondition {
    condition     = alltrue([for machine in concat(values(var.machines), values(var.cluster.elastic)) : machine.placement == null])
    error_message = "OVHcloud's provider cannot put these instances in a group. For placement there, use the provider type openstack."
  }
}

output "public_addresses" {
  description = "The floating IPs of the login nodes and the further heads, by name."
  value       = local.up ? module.base[0].login_addresses : {}
}

output "shares" {
  description = "By path, the preferred export."
  value = { for path, share in ovh_cloud_storage_file_share.share : path => try(
    [for export in share.current_state.export_locations : export.path if export.preferred][0],
    share.current_state.export_locations[0].path,
    "",
  ) }
}

output "base" {
  description = "What the elastic module needs."
  value = local.up ? {
    image_ids = { for name, image in terraform_data.image : name => image.input }
    flavors   = { for name, flavor in module.offer.flavors : name => flavor if contains(values(var.cluster.elastic)[*].flavor, name) }
    network   = module.base[0].base
    zone      = local.zone
  } : null
}
