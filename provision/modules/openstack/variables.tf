variable "cluster" {
  description = "What all machines share."
  type = object({
    name             = string
    cidr             = string
    allowed_ips      = set(string)
    data_gb          = number
    dns              = optional(list(string))
    region           = optional(string)
    external_network = optional(string)
    subnet           = optional(string)
    tags             = optional(map(string), {})
    shares           = optional(map(object({ name = string, size_gb = number, flavor = optional(string) })), {})
    elastic          = optional(map(object({ image = string, placement = optional(string) })), {})
  })
}

variable "machines" {
  description = "By name. With none, only the data disk and the shares are kept. Those with allowed_ips are login nodes and further heads."
  type = map(object({
    address     = string
    flavor      = string
    disk_gb     = optional(number)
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
