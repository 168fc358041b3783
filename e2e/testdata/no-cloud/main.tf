# The module contract with nothing behind it, so that all the time it takes is Terraform's own.

variable "cluster" {
  type = object({ name = string })
}

variable "machines" {
  type = map(object({ address = string }))
}

variable "user_data" {
  type      = map(string)
  sensitive = true
}

resource "terraform_data" "machine" {
  for_each = var.machines
}

output "ssh_host" {
  value = "127.0.0.1"
}

output "ssh_port" {
  value = 22
}

output "data_device" {
  value = null
}

output "machine_ids" {
  value = { for name, machine in terraform_data.machine : name => machine.id }
}
