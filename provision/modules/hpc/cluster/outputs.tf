output "cluster" {
  description = "For the cloud's module. All that it makes comes after the entries in Vault, and goes before them."
  value       = local.inputs.cluster
  depends_on  = [terraform_data.vault_entries]
}

output "machines" {
  description = "For the cloud's module."
  value       = local.inputs.machines
}

output "user_data" {
  description = "For the cloud's module."
  value       = data.external.user_data.result
  sensitive   = true
}

output "credentials_ref" {
  description = "The consumer's entry in Vault."
  value       = local.layout.credentials_ref
}
