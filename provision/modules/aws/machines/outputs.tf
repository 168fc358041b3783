output "ids" {
  description = "By name."
  value       = { for name, machine in aws_instance.machine : name => machine.id }
}

output "public_addresses" {
  description = "Of the heads and the login nodes, by name."
  value       = { for name, address in aws_eip.public_address : name => address.public_ip }
}
