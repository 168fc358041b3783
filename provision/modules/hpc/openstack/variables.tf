variable "deployment_id" {
  description = "The catalog's id of this deployment."
  type        = string
}

variable "cloud_account" {
  description = "The catalog's name of the cloud account."
  type        = string
}

variable "requester_unique_id" {
  description = "The catalog's id of the consumer."
  type        = string
}

variable "region" {
  description = "Default: OS_REGION_NAME."
  type        = string
  default     = null
}

variable "image" {
  description = "From 'openstack image list'."
  type        = string
  default     = "Debian 13"
}

variable "external_network" {
  description = "Default: the only external one."
  type        = string
  default     = null
}

variable "subnet" {
  description = "The name or id of an existing subnet, whose range is cluster_cidr."
  type        = string
  default     = null
}

variable "dns" {
  description = "Name servers for a new network. Default: the cloud's."
  type        = list(string)
  default     = null
}

variable "head_disk_gb" {
  description = "Boot from a volume of this size. Default: the flavor's disk."
  type        = number
  default     = null
}

variable "compute_disk_gb" {
  description = "The same for the nodes."
  type        = number
  default     = null
}

variable "compute_node_count" {
  description = "How many compute nodes."
  type        = number
}

variable "head_flavor" {
  description = "Such as b3-8."
  type        = string
}

variable "compute_flavor" {
  description = "Such as b3-8."
  type        = string
}

variable "compute_cpus" {
  description = "CPUs for jobs on each node. Default: all."
  type        = number
  default     = null
}

variable "cluster_cidr" {
  description = "The head is host 50, and nodes are host 60 onward."
  type        = string
  default     = "192.168.100.0/24"
}

variable "data_gb" {
  description = "The volume with the homes and the head's state. Default: 100."
  type        = number
  default     = null
}

variable "username" {
  description = "The consumer's account."
  type        = string
  default     = "hpcuser"
}

variable "admins" {
  description = "Who else may manage the cluster."
  type        = list(object({ name = string, key = string }))
  default     = []
}

variable "rotation_id" {
  description = "A new value rotates the password and the management key."
  type        = string
  default     = ""
}
