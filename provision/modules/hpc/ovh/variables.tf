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
  description = "Such as SBG5 or GRA11."
  type        = string
}

variable "project_id" {
  description = "The Public Cloud project's id."
  type        = string
}

variable "vlan_id" {
  description = "A vRack VLAN that the project does not use yet."
  type        = number
}

variable "gateway" {
  description = "The managed gateway's size. Default: s."
  type        = string
  default     = null
}

variable "image" {
  description = "Default: Debian 13."
  type        = string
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
