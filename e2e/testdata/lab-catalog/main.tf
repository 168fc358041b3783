# A catalog module for the test lab. Its containers have no NFS.

variable "api" {
  type = string
}

variable "deployment_id" {
  type = string
}

variable "compute_node_count" {
  type = number
}

variable "compute_cpus" {
  type = number
}

variable "rotation_id" {
  type = string
}

module "cluster" {
  source      = "../../../provision/modules/hpc/cluster"
  hpcagent    = "hpcagent"
  ids         = { deployment_id = var.deployment_id, cloud_account = "development-test", requester_unique_id = "73369c68" }
  rotation_id = var.rotation_id
  optional    = {}

  file = {
    provider = { type = "terraform", module = "lab" }
    network  = { cidr = "192.168.100.0/24" }
    head     = { flavor = "small" }
    pools    = [{ count = var.compute_node_count, flavor = "small", cpus = var.compute_cpus }]
    storage  = { home = "none" }
    users    = [{ name = "hpcuser" }]
  }

  made = {
    ssh_host    = module.cloud.ssh_host
    ssh_port    = module.cloud.ssh_port
    data_device = module.cloud.data_device
    machine_ids = module.cloud.machine_ids
  }
}

module "cloud" {
  source    = "../lab-cloud"
  api       = module.cluster.cluster.name == "" ? "" : var.api
  cluster   = module.cluster.cluster
  machines  = module.cluster.machines
  user_data = module.cluster.user_data
}

output "credentials_ref" {
  value = module.cluster.credentials_ref
}
