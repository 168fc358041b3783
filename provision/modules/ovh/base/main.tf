variable "cluster" {
  description = "What all machines share."
  type        = object({ name = string, region = string, project = string, gateway = string })
}

variable "network" {
  description = "From the network module."
  type        = object({ id = string, subnet_id = string })
}

variable "logins" {
  description = "The names of the login nodes and the further heads."
  type        = set(string)
}

resource "ovh_cloud_project_gateway" "gateway" {
  service_name = var.cluster.project
  region       = var.cluster.region
  name         = var.cluster.name
  model        = var.cluster.gateway
  network_id   = var.network.id
  subnet_id    = var.network.subnet_id
}

resource "ovh_cloud_floating_ip" "public_address" {
  service_name = var.cluster.project
  region       = var.cluster.region
  description  = var.cluster.name
}

# It goes with the name and not with the VM, so users keep their address when a node is replaced.
resource "ovh_cloud_floating_ip" "login_address" {
  for_each     = var.logins
  service_name = var.cluster.project
  region       = var.cluster.region
  description  = "${var.cluster.name}-${each.key}"
}

# An instance must have a key, and the image gives it sudo where no rotation would reach it.
# So it is one that nobody holds: its 32 bytes are the SHA-256 of "hpcagent".
resource "ovh_cloud_project_ssh_key" "unusable_key" {
  service_name = var.cluster.project
  name         = var.cluster.name
  public_key   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJ5h/mOU4B2OQV9lz+375EnoVDRIHOiRtXV6Wh7U2o5/"
}

output "base" {
  description = "Where machines go."
  value = {
    network_id      = var.network.id
    subnet_id       = var.network.subnet_id
    gateway_id      = ovh_cloud_project_gateway.gateway.id
    floating_ip_ids = { for name, ip in merge(ovh_cloud_floating_ip.login_address, { head = ovh_cloud_floating_ip.public_address }) : name => ip.current_state.id }
    ssh_key         = ovh_cloud_project_ssh_key.unusable_key.name
  }
}

output "public_address" {
  description = "The head's floating IP."
  value       = ovh_cloud_floating_ip.public_address.id
}

output "login_addresses" {
  description = "By name."
  value       = { for name, ip in ovh_cloud_floating_ip.login_address : name => ip.id }
}
