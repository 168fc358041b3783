variable "cluster" {
  description = "What all machines share. These instances take no security group, so allowed_ips is left to the machines' own firewalls."
  type = object({
    name    = string
    cidr    = string
    data_gb = number
    region  = string
    project = string
    vlan_id = number
    gateway = string
    dns     = optional(list(string))
    elastic = optional(map(object({ image = string, flavor = string, placement = optional(string) })), {})
    shares  = optional(map(object({ name = string, size_gb = number })), {})

    encryption_key = optional(string)
  })

  validation {
    condition     = var.cluster.encryption_key == null || can(regex("^[^/]+/[^/]+$", var.cluster.encryption_key))
    error_message = "On OVHcloud, provider.encryption_key is DOMAIN_ID/KEY_ID."
  }
}

variable "machines" {
  description = "By name. With none, only the data disk and the shares are kept. Those with allowed_ips are login nodes and further heads."
  type = map(object({
    address     = string
    flavor      = string
    cpus        = optional(number)
    image       = string
    pool        = string
    placement   = optional(string)
    allowed_ips = optional(set(string))
  }))
}

variable "user_data" {
  description = "By machine. It counts only when a machine is made."
  type        = map(string)
  sensitive   = true
}
