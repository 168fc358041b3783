locals {
  up          = length(var.machines) > 0
  image_is_id = can(regex("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", var.cluster.image))
}

module "offer" {
  source  = "./offer"
  project = var.cluster.project
  region  = var.cluster.region
}

# The name is looked up once, as OVHcloud replaces and renames its images.
resource "terraform_data" "image" {
  count            = local.up ? 1 : 0
  input            = local.image_is_id ? var.cluster.image : lookup(module.offer.images, var.cluster.image, "")
  triggers_replace = var.cluster.image

  lifecycle {
    ignore_changes = [input]
    postcondition {
      condition     = self.input != ""
      error_message = "${var.cluster.region} has no image called ${var.cluster.image}. It has: ${join(", ", keys(module.offer.images))}."
    }
  }
}

# An instance takes no second volume, so the head boots from the one that outlives it.
resource "ovh_cloud_storage_block_volume" "data" {
  service_name = var.cluster.project
  region       = var.cluster.region
  name         = "${var.cluster.name}-data"
  size         = var.cluster.data_gb
  volume_type  = "HIGH_SPEED"
  create_from  = local.up ? { image_id = terraform_data.image[0].input } : null

  lifecycle {
    ignore_changes = [create_from]
  }
}

module "base" {
  source  = "./base"
  count   = local.up ? 1 : 0
  cluster = var.cluster
}

module "machines" {
  source         = "./machines"
  count          = local.up ? 1 : 0
  prefix         = var.cluster.name
  project        = var.cluster.project
  region         = var.cluster.region
  image_id       = terraform_data.image[0].input
  flavors        = module.offer.flavors
  head_volume_id = ovh_cloud_storage_block_volume.data.id
  base           = module.base[0].base
  machines       = var.machines
  user_data      = var.user_data
}
