variable "prefix" {
  description = "Starts every name."
  type        = string
}

variable "project" {
  description = "The Public Cloud project's id."
  type        = string
}

variable "region" {
  description = "Such as GRA11."
  type        = string
}

variable "zone" {
  description = "Null for the cloud's choice."
  type        = string
  default     = null
}

variable "image_ids" {
  description = "What new nodes boot, by the name in machines."
  type        = map(string)
}

variable "head_volume_id" {
  description = "What the first head boots."
  type        = string
}

variable "base" {
  description = "From the base module."
  type        = object({ network_id = string, subnet_id = string, gateway_id = string, floating_ip_ids = map(string), ssh_key = string })
}

variable "machines" {
  description = "By name. cpus is the fewest that the flavor may have."
  type        = map(object({ address = string, flavor = string, cpus = number, image = string }))
}

variable "user_data" {
  description = "By machine."
  type        = map(string)
  sensitive   = true
}

variable "flavors" {
  description = "What the region offers, by name."
  type        = map(object({ id = string, vcpus = number }))
}

# Each name is looked up once, so that a retired flavor does not stop the machines that have it.
resource "terraform_data" "flavor" {
  for_each = toset(values(var.machines)[*].flavor)
  input    = lookup(var.flavors, each.key, { id = "", vcpus = 0 })

  lifecycle {
    ignore_changes = [input]
    postcondition {
      condition     = self.input.id != ""
      error_message = "${var.region} has no flavor called ${each.key}."
    }
    postcondition {
      condition     = self.input.id == "" || alltrue([for machine in var.machines : coalesce(machine.cpus, 1) <= self.input.vcpus if machine.flavor == each.key])
      error_message = "The flavor ${each.key} has ${self.input.vcpus} vCPUs, and more CPUs than that are asked of it."
    }
  }
}

resource "ovh_cloud_project_instance" "machine" {
  for_each          = var.machines
  service_name      = var.project
  region            = var.region
  availability_zone = var.zone
  name              = "${var.prefix}-${each.key}"
  billing_period    = "hourly"
  user_data         = lookup(var.user_data, each.key, null)

  flavor {
    flavor_id = terraform_data.flavor[each.value.flavor].input.id
  }

  boot_from {
    image_id  = each.key == "head" ? null : var.image_ids[each.value.image]
    volume_id = each.key == "head" ? var.head_volume_id : null
  }

  ssh_key {
    name = var.base.ssh_key
  }

  network {
    public = false
    private {
      ip = each.value.address
      network {
        id        = var.base.network_id
        subnet_id = var.base.subnet_id
      }
      gateway {
        id = var.base.gateway_id
      }
      dynamic "floating_ip" {
        for_each = [for name, id in var.base.floating_ip_ids : id if name == each.key]
        content {
          id = floating_ip.value
        }
      }
    }
  }

  # Every argument of this resource replaces the VM.
  lifecycle {
    ignore_changes = [boot_from, user_data]
  }
}

output "ids" {
  description = "By name."
  value       = { for name, machine in ovh_cloud_project_instance.machine : name => machine.id }
}
