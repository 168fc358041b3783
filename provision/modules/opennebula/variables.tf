variable "cluster" {
  description = "What all machines share."
  type = object({
    name             = string
    cidr             = string
    allowed_ips      = set(string)
    data_gb          = number
    network          = string
    tags             = optional(map(string), {})
    template         = optional(string)
    datastore        = optional(string, "default")
    external_network = optional(string)
    insecure         = optional(bool, false)
    create_timeout   = optional(string)
    reservation      = optional(object({ size = number, first_address = optional(string), range_id = optional(number) }))
    elastic = optional(map(object({
      pool          = string
      template      = optional(string)
      image         = optional(string)
      cpus          = optional(number)
      vcpus         = optional(number)
      memory_mib    = optional(number)
      cpu_share     = optional(number)
      disk_gb       = optional(number)
      extra_disk_gb = optional(number)
      placement     = optional(string)
    })), {})
  })

  validation {
    condition     = length(distinct([for name in keys(var.cluster.tags) : upper(replace(name, "-", "_"))])) == length(var.cluster.tags)
    error_message = "OpenNebula cannot tell tags apart whose names differ only in case, or in - and _."
  }
}

variable "machines" {
  description = "By name. With none, only the data disk is kept. Those with allowed_ips are login nodes and further heads."
  type = map(object({
    address       = string
    pool          = string
    allowed_ips   = optional(set(string))
    template      = optional(string)
    image         = optional(string)
    cpus          = optional(number)
    vcpus         = optional(number)
    memory_mib    = optional(number)
    cpu_share     = optional(number)
    disk_gb       = optional(number)
    extra_disk_gb = optional(number)
    placement     = optional(string)
  }))
}

variable "user_data" {
  description = "By machine. It counts only when a machine is made."
  type        = map(string)
  sensitive   = true
}
