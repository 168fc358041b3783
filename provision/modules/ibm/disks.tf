locals {
  disk_sizes = { for disk, size in { data = var.cluster.data_gb, storage = var.cluster.storage_gb } : disk => size if size != null }
  disk_of    = { for name, machine in var.machines : name => name == "head" ? "data" : "storage" if name == "head" || machine.role == "storage" }
  disk_ids   = { data = ibm_is_volume.data.id, storage = one(ibm_is_volume.storage[*].id) }

  # A disk's serial number is the start of the id that its attachment gives it.
  devices = { for name, disk in local.disk_of : disk => "/dev/disk/by-id/virtio-${substr(ibm_is_instance_volume_attachment.disk_attachment[name].device, 0, 20)}" }
}

resource "ibm_is_volume" "data" {
  name           = "${var.cluster.name}-data"
  profile        = "general-purpose"
  zone           = var.cluster.zone
  capacity       = var.cluster.data_gb
  encryption_key = var.cluster.encryption_key
  resource_group = local.resource_group
  tags           = local.tags
}

resource "ibm_is_volume" "storage" {
  count          = var.cluster.storage_gb == null ? 0 : 1
  name           = "${var.cluster.name}-storage"
  profile        = "general-purpose"
  zone           = var.cluster.zone
  capacity       = var.cluster.storage_gb
  encryption_key = var.cluster.encryption_key
  resource_group = local.resource_group
  tags           = local.tags
}

data "ibm_is_volumes" "present" {
  for_each    = toset(values(local.disk_of))
  volume_name = "${var.cluster.name}-${each.key}"
}

resource "terraform_data" "disk_size" {
  for_each = data.ibm_is_volumes.present

  lifecycle {
    precondition {
      condition     = local.disk_sizes[each.key] >= 10 && local.disk_sizes[each.key] <= 16000
      error_message = "The ${each.key} disk must have from 10 to 16000 GB."
    }
    # Terraform would grow it before attaching it, and fail with the machines made.
    precondition {
      condition     = alltrue([for disk in each.value.volumes : disk.attachment_state == "attached" || disk.capacity >= local.disk_sizes[each.key]])
      error_message = "IBM grows the ${each.key} disk only while its machine runs. Run 'up' with ${join("", each.value.volumes[*].capacity)} GB first, and then with the larger size."
    }
  }
}

resource "ibm_is_instance_volume_attachment" "disk_attachment" {
  for_each = local.disk_of
  name     = "${var.cluster.name}-${each.value}"
  instance = module.machines[0].ids[each.key]
  volume   = local.disk_ids[each.value]

  # By default the provider deletes the disk with its attachment.
  delete_volume_on_attachment_delete = false
  delete_volume_on_instance_delete   = false
}
