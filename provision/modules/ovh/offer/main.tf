# What a region offers today. Its lists never fail for a name that is gone, as the sources for one image or flavor would.

variable "project" {
  description = "The Public Cloud project's id."
  type        = string
}

variable "region" {
  description = "Such as GRA11."
  type        = string
}

data "ovh_cloud_project_images" "all" {
  service_name = var.project
  region       = var.region
  os_type      = "linux"
}

data "ovh_cloud_project_flavors" "all" {
  service_name = var.project
  region       = var.region
}

output "images" {
  description = "Ids by name."
  value       = { for name, ids in { for image in data.ovh_cloud_project_images.all.images : image.name => image.id... } : name => ids[0] }
}

output "flavors" {
  description = "By name."
  value = {
    for name, all in { for flavor in data.ovh_cloud_project_flavors.all.flavors : flavor.name => flavor... } :
    name => { id = all[0].id, vcpus = all[0].vcpus }
  }
}
