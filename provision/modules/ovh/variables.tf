variable "cluster" {
  description = "What all machines share. These instances take no security group, so allowed_ips is left to the head's own firewall."
  type = object({
    name    = string
    cidr    = string
    data_gb = number
    image   = string
    region  = string
    project = string
    vlan_id = number
    gateway = string
    dns     = optional(list(string))
  })
}

variable "machines" {
  description = "By name. With none, only the data disk is kept."
  type        = map(object({ address = string, flavor = string, cpus = optional(number) }))
}

variable "user_data" {
  description = "By machine. It counts only when a machine is made."
  type        = map(string)
  sensitive   = true
}
