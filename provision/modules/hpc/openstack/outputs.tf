output "head_node_ip" {
  description = "The head's public address."
  value       = module.cloud.ssh_host
}

output "head_node_hostname" {
  description = "The head's host name."
  value       = "head"
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = module.cloud.ssh_port
}

output "vmIps" {
  description = "The head's public address alone."
  value       = [module.cloud.ssh_host]
}

output "credentials_ref" {
  description = "The consumer's entry in Vault, as MOUNT/PATH."
  value       = module.cluster.credentials_ref
}
