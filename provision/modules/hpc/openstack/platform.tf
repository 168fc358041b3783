# What the platform sets once. Where an input is null, the variable that its description names counts.

variable "hpcagent" {
  description = "The program's name or path on the runner."
  type        = string
  default     = "hpcagent"
}

variable "allowed_ips" {
  description = "Who can reach SSH on the head, the runner included. Or HPCAGENT_ALLOWED_IPS."
  type        = list(string)
  default     = null
}

variable "vault_address" {
  description = "Or VAULT_ADDR."
  type        = string
  default     = null
}

variable "vault_namespace" {
  description = "Or VAULT_NAMESPACE."
  type        = string
  default     = null
}

variable "vault_mount" {
  description = "The KV version 2 engine. Or HPCAGENT_VAULT_MOUNT."
  type        = string
  default     = null
}

variable "vault_path" {
  description = "The consumer's entry, with {deployment_id}, {cloud_account} and {requester_unique_id}. Or HPCAGENT_VAULT_PATH."
  type        = string
  default     = null
}

variable "vault_management_path" {
  description = "Or HPCAGENT_VAULT_MANAGEMENT_PATH. Default: management/ and then vault_path."
  type        = string
  default     = null
}

variable "vault_username_field" {
  description = "Or HPCAGENT_VAULT_USERNAME_FIELD. Default: username."
  type        = string
  default     = null
}

variable "vault_password_field" {
  description = "Or HPCAGENT_VAULT_PASSWORD_FIELD. Default: password."
  type        = string
  default     = null
}

variable "vault_private_key_field" {
  description = "Or HPCAGENT_VAULT_PRIVATE_KEY_FIELD. Default: private_key."
  type        = string
  default     = null
}

variable "vault_public_key_field" {
  description = "Or HPCAGENT_VAULT_PUBLIC_KEY_FIELD. Default: public_key."
  type        = string
  default     = null
}

variable "vault_token_file" {
  description = "A file on the runner with a token. Or VAULT_TOKEN."
  type        = string
  default     = null
}

variable "vault_role_id" {
  description = "For AppRole. Or VAULT_ROLE_ID."
  type        = string
  default     = null
}

variable "vault_secret_id_file" {
  description = "A file on the runner with the secret id. Or VAULT_SECRET_ID."
  type        = string
  default     = null
}

variable "vault_ca_file" {
  description = "A file on the runner with a private CA. Or VAULT_CACERT."
  type        = string
  default     = null
}

variable "vault_on_head" {
  description = "Whether the head follows Vault too. Or HPCAGENT_VAULT_ON_HEAD. Default: false."
  type        = bool
  default     = null
}

locals {
  optional = {
    allowed_ips             = join(",", coalesce(var.allowed_ips, []))
    vault_address           = var.vault_address
    vault_namespace         = var.vault_namespace
    vault_mount             = var.vault_mount
    vault_path              = var.vault_path
    vault_management_path   = var.vault_management_path
    vault_username_field    = var.vault_username_field
    vault_password_field    = var.vault_password_field
    vault_private_key_field = var.vault_private_key_field
    vault_public_key_field  = var.vault_public_key_field
    vault_token_file        = var.vault_token_file
    vault_role_id           = var.vault_role_id
    vault_secret_id_file    = var.vault_secret_id_file
    vault_ca_file           = var.vault_ca_file
    vault_on_head           = var.vault_on_head
  }
}
