# What the catalog modules share: the steps that hpcagent takes before and after a cloud's module.
# Data sources only read. All that changes anything is a provisioner, so a plan has no side effects.

terraform {
  required_version = ">= 1.6"
  required_providers {
    external = {
      source  = "hashicorp/external"
      version = "~> 2.3"
    }
  }
}

data "external" "layout" {
  program = [var.hpcagent, "catalog", "layout"]
  query = {
    order = jsonencode(merge(var.ids, { version = 1, optional = var.optional, file = var.file }))
  }
}

locals {
  layout = data.external.layout.result
  inputs = jsondecode(local.layout.inputs)
  # A provisioner that runs on destroy can read only its own resource, so each carries this.
  call = { program = var.hpcagent, order = local.layout.order }
}

# With another path, the entries that exist would be left behind.
resource "terraform_data" "place" {
  input = local.layout.place

  lifecycle {
    ignore_changes = [input]
    precondition {
      condition     = local.layout.objection == ""
      error_message = local.layout.objection
    }
    postcondition {
      condition     = self.input == local.layout.place
      error_message = "The three ids and the paths in Vault cannot change once a cluster is ordered. They were: ${self.input}"
    }
  }
}

# Made first and so destroyed last. It runs nothing when it is made, as a failure then would keep it from running on destroy.
resource "terraform_data" "vault_entries" {
  input      = local.call
  depends_on = [terraform_data.place]

  provisioner "local-exec" {
    when        = destroy
    interpreter = [self.input.program, "catalog"]
    command     = "forget"
    environment = { HPCAGENT_ORDER = self.input.order }
  }
}

resource "terraform_data" "preparation" {
  triggers_replace = local.layout.file_hash
  depends_on       = [terraform_data.vault_entries]

  provisioner "local-exec" {
    interpreter = [local.call.program, "catalog"]
    command     = "prepare"
    environment = { HPCAGENT_ORDER = local.call.order, HPCAGENT_ARGUMENT = var.rotation_id }
  }
}

data "external" "user_data" {
  program    = [var.hpcagent, "catalog", "user-data"]
  query      = { order = local.call.order }
  depends_on = [terraform_data.preparation]
}

# It depends on the machines, so it is destroyed before its node is.
resource "terraform_data" "node" {
  for_each = setsubtract(keys(local.inputs.machines), ["head"])
  input    = merge(local.call, { id = var.made.machine_ids[each.key] })

  provisioner "local-exec" {
    when        = destroy
    interpreter = [self.input.program, "catalog"]
    command     = "vacate"
    environment = { HPCAGENT_ORDER = self.input.order, HPCAGENT_ARGUMENT = each.key }
  }
}

# Destroyed before the nodes, and only with the whole cluster, whose jobs are not waited for.
resource "terraform_data" "whole" {
  input      = local.call
  depends_on = [terraform_data.node]

  provisioner "local-exec" {
    when        = destroy
    interpreter = [self.input.program, "catalog"]
    command     = "end"
    environment = { HPCAGENT_ORDER = self.input.order }
  }
}

resource "terraform_data" "formation" {
  triggers_replace = [terraform_data.preparation.id, var.made]
  depends_on       = [terraform_data.whole]

  provisioner "local-exec" {
    interpreter = [local.call.program, "catalog"]
    command     = "form"
    environment = { HPCAGENT_ORDER = local.call.order, HPCAGENT_ARGUMENT = jsonencode(var.made) }
  }
}

resource "terraform_data" "rotation" {
  triggers_replace = var.rotation_id
  depends_on       = [terraform_data.formation]

  provisioner "local-exec" {
    interpreter = [local.call.program, "catalog"]
    command     = "rotate"
    environment = { HPCAGENT_ORDER = local.call.order, HPCAGENT_ARGUMENT = var.rotation_id }
  }
}
