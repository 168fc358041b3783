variable "cluster" {
  description = "What all machines share."
  type = object({
    name             = string
    cidr             = string
    allowed_ips      = set(string)
    data_gb          = number
    image            = string
    dns              = optional(list(string))
    region           = optional(string)
    external_network = optional(string)
    subnet           = optional(string)
  })
}

variable "machines" {
  description = "By name. With none, only the data disk is kept."
  type        = map(object({ address = string, flavor = string, disk_gb = optional(number) }))
}

variable "user_data" {
  description = "By machine. It counts only when a machine is made."
  type        = map(string)
  sensitive   = true
}
