locals {
  network_id  = local.up ? module.lookups.network_ids[var.cluster.network] : null
  external_id = length(local.public) > 0 ? module.lookups.network_ids[var.cluster.external_network] : null
  reserves    = local.up && var.cluster.reservation != null

  # The firewall that lets SSH in, for each machine that takes it from outside. Only heads have no pool.
  entrance_of = { for name, machine in var.machines : name => machine.pool == "" ? "head" : "login-${machine.pool}" if name == "head" || machine.allowed_ips != null }
  public      = toset([for name, _ in local.entrance_of : name if var.cluster.external_network != null])

  nics_of = { for name, _ in local.wanted : name => concat(
    [{
      network_id = local.reserves ? opennebula_virtual_network.reservation[0].id : local.network_id
      security_groups = [
        for key in compact(["cluster", contains(local.public, name) ? "" : lookup(local.entrance_of, name, "")]) : opennebula_security_group.firewall[key].id
      ]
    }],
    [for key in setintersection(local.public, [name]) : {
      network_id      = opennebula_virtual_network.public_address[key].id
      security_groups = [opennebula_security_group.firewall[local.entrance_of[key]].id]
    }],
  ) }
}

# The provider would take another parent or size as an update, and do nothing.
resource "terraform_data" "networks" {
  count = local.up ? 1 : 0
  input = jsonencode([local.network_id, local.external_id, var.cluster.reservation])
}

resource "opennebula_virtual_network" "reservation" {
  count                = local.reserves ? 1 : 0
  name                 = "${var.cluster.name}-addresses"
  reservation_vnet     = local.network_id
  reservation_size     = var.cluster.reservation.size
  reservation_first_ip = var.cluster.reservation.first_address
  reservation_ar_id    = var.cluster.reservation.range_id
  tags                 = local.tags

  # The provider reads back what OpenNebula has chosen, and the plan would never settle.
  lifecycle {
    ignore_changes       = [reservation_first_ip, reservation_first_ip6, reservation_ar_id, reservation_size, cluster_ids]
    replace_triggered_by = [terraform_data.networks]
  }
}

# A reservation of one address goes with the name and not with the VM, so users keep it when a machine is replaced.
resource "opennebula_virtual_network" "public_address" {
  for_each         = local.public
  name             = "${var.cluster.name}-${each.key}-public"
  reservation_vnet = local.external_id
  reservation_size = 1
  tags             = local.tags

  lifecycle {
    ignore_changes       = [reservation_first_ip, reservation_first_ip6, reservation_ar_id, cluster_ids]
    replace_triggered_by = [terraform_data.networks]
  }
}
