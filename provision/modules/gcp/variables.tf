variable "cluster" {
  description = "What all machines share."
  type = object({
    name           = string
    project        = string
    region         = string
    zone           = string
    cidr           = string
    allowed_ips    = set(string)
    data_gb        = number
    tags           = optional(map(string), {})
    encryption_key = optional(string)
    subnet         = optional(string)
    subnet_project = optional(string)
    shares         = optional(map(object({ name = string, size_gb = number, iops = optional(number), flavor = optional(string) })), {})
    elastic = optional(map(object({
      flavor       = string
      arch         = string
      image        = optional(string)
      template     = optional(string)
      disk_gb      = optional(number)
      disk_type    = optional(string)
      gpus         = optional(number)
      gpu_type     = optional(string)
      cpus         = optional(number)
      pool         = string
      index        = number
      placement    = optional(string)
      spread_zones = optional(bool, false)
      interface    = optional(object({ public_ipv6 = optional(bool, false) }), {})
      more_interfaces = optional(list(object({
        subnet         = string
        subnet_project = optional(string)
        public         = optional(bool, false)
        public_ipv6    = optional(bool, false)
      })), [])
    })), {})
  })
}

variable "machines" {
  description = "By name. With none, only the data disk and the shares are kept. Those with allowed_ips are login nodes and further heads."
  type = map(object({
    flavor          = string
    arch            = string
    image           = optional(string)
    template        = optional(string)
    disk_gb         = optional(number)
    disk_type       = optional(string)
    gpus            = optional(number)
    gpu_type        = optional(string)
    cpus            = optional(number)
    allowed_ips     = optional(set(string))
    address         = string
    pool            = string
    index           = number
    spot            = optional(bool, false)
    placement       = optional(string)
    spread_zones    = optional(bool, false)
    service_account = optional(string)
    scopes          = optional(list(string), ["cloud-platform"])
    interface = optional(object({
      nic_type       = optional(string)
      queue_count    = optional(number)
      public         = optional(bool, false)
      public_address = optional(string)
      public_ipv6    = optional(bool, false)
      network_tier   = optional(string)
      alias_ranges   = optional(list(object({ range = string, from = optional(string) })), [])
    }), {})
    more_interfaces = optional(list(object({
      subnet         = string
      subnet_project = optional(string)
      address        = optional(string)
      nic_type       = optional(string)
      queue_count    = optional(number)
      public         = optional(bool, false)
      public_address = optional(string)
      public_ipv6    = optional(bool, false)
      network_tier   = optional(string)
      alias_ranges   = optional(list(object({ range = string, from = optional(string) })), [])
    })), [])
  }))
}

variable "user_data" {
  description = "By machine. It counts only when a machine is made."
  type        = map(string)
  sensitive   = true

  # Base64 counts bytes, where length counts characters.
  validation {
    condition     = alltrue([for script in values(var.user_data) : length(base64encode(script)) / 4 * 3 <= 256 * 1024])
    error_message = "A machine's start script is over the 256 KiB that Google takes as one metadata value."
  }
}
