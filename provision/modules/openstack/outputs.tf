output "ssh_host" {
  description = "The head's floating IP."
  value       = one(openstack_networking_floatingip_associate_v2.public_route[*].floating_ip)
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "The data disk on the head. Its name differs with the kind of bus, but always holds the start of its id."
  value       = local.up ? "/dev/disk/by-id/*${substr(openstack_compute_volume_attach_v2.data_attachment[0].volume_id, 0, 20)}*" : null
  depends_on  = [openstack_compute_volume_attach_v2.data_attachment]
}

output "machine_ids" {
  description = "By name."
  value       = local.up ? module.machines[0].ids : {}

  precondition {
    condition     = length(local.misplaced) == 0
    error_message = "Hosts 1 to 49 of ${var.cluster.cidr} are the cloud's. Give ${join(", ", local.misplaced)} an address from host 50 onward."
  }
}

output "public_addresses" {
  description = "The floating IPs of the login nodes and the further heads, by name."
  value       = { for name, route in openstack_networking_floatingip_associate_v2.login_route : name => route.floating_ip }
}

output "shares" {
  description = "By path, the preferred export that is not on IPv6."
  value = { for path, share in openstack_sharedfilesystem_share_v2.share : path => try([
    for export in concat([for export in share.export_locations : export if export.preferred == "true"], share.export_locations) :
    export.path if !startswith(export.path, "[")
  ][0], "") }
}

output "base" {
  description = "What the elastic module needs."
  value = local.up ? {
    project   = terraform_data.project.input
    image_ids = { for name, image in terraform_data.image : name => image.input }
    network   = module.base[0].network
    groups    = local.groups
  } : null
}
