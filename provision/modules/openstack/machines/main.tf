variable "prefix" {
  description = "Starts every name."
  type        = string
}

variable "region" {
  description = "Null for the provider's."
  type        = string
}

variable "image_ids" {
  description = "What new machines boot, by the name in machines."
  type        = map(string)
}

variable "network" {
  description = "From the base module."
  type        = object({ id = string, subnet_id = string, all_group = string, head_group = string, login_groups = map(string) })
}

variable "groups" {
  description = "The ids of the server groups, by pool."
  type        = map(string)
  default     = {}
}

variable "tags" {
  description = "The servers' metadata, if any."
  type        = map(string)
  default     = null
}

variable "machines" {
  description = "By name. Those with no pool are heads. One with a disk size boots from a volume that is deleted with it."
  type        = map(object({ address = string, flavor = string, disk_gb = number, image = string, pool = string }))
}

variable "user_data" {
  description = "By machine."
  type        = map(string)
  sensitive   = true
}

variable "port_description" {
  description = "What marks these machines' ports, if anything."
  type        = string
  default     = null
}

resource "openstack_networking_port_v2" "port" {
  for_each           = var.machines
  region             = var.region
  name               = "${var.prefix}-${each.key}"
  description        = var.port_description
  network_id         = var.network.id
  security_group_ids = compact([var.network.all_group, each.value.pool == "" ? var.network.head_group : lookup(var.network.login_groups, each.value.pool, "")])

  fixed_ip {
    subnet_id  = var.network.subnet_id
    ip_address = each.value.address
  }

  # An imported port does not say which of its addresses were asked for.
  lifecycle {
    ignore_changes = [fixed_ip]
  }
}

resource "openstack_compute_instance_v2" "machine" {
  for_each    = var.machines
  region      = var.region
  name        = "${var.prefix}-${each.key}"
  flavor_name = each.value.flavor
  image_id    = each.value.disk_gb == null ? var.image_ids[each.value.image] : null
  user_data   = lookup(var.user_data, each.key, null)
  metadata    = var.tags

  network {
    port = openstack_networking_port_v2.port[each.key].id
  }

  dynamic "scheduler_hints" {
    for_each = contains(keys(var.groups), each.value.pool) ? [each.value.pool] : []
    content {
      group = var.groups[scheduler_hints.value]
    }
  }

  dynamic "block_device" {
    for_each = each.value.disk_gb == null ? [] : [each.value.disk_gb]
    content {
      source_type           = "image"
      uuid                  = var.image_ids[each.value.image]
      destination_type      = "volume"
      volume_size           = block_device.value
      boot_index            = 0
      delete_on_termination = true
    }
  }

  # Another image would wipe the disk, though the plan calls it an update. Other user-data would replace the VM.
  lifecycle {
    ignore_changes = [image_id, image_name, block_device, user_data]
  }
}

output "ids" {
  description = "By name."
  value       = { for name, machine in openstack_compute_instance_v2.machine : name => machine.id }
}

output "port_ids" {
  description = "By name."
  value       = { for name, port in openstack_networking_port_v2.port : name => port.id }
}
