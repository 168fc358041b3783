# Makes no machines, and takes until a file exists to do it.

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

variable "folder" {
  type = string
}

variable "text" {
  type    = string
  default = "nowhere"
}

resource "terraform_data" "machine" {
  for_each = var.machines

  provisioner "local-exec" {
    working_dir = var.folder
    command     = "echo $PPID >started; until [ -e go ]; do sleep 0.02; done"
  }
}

output "ssh_host" {
  value = var.text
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
