locals {
  logins = { for name, key in local.entrance_of : key => var.machines[name].allowed_ips... if key != "head" }

  # A rule cannot name a group. The nearest thing is the reservation, and without one the cluster's range.
  sources = merge(
    { cluster = local.reserves ? [] : [var.cluster.cidr], head = var.cluster.allowed_ips },
    { for key, allowed in local.logins : key => allowed[0] },
  )
}

resource "opennebula_security_group" "firewall" {
  # A rule's size has 32 bits, one too few for all addresses.
  for_each = {
    for key, ranges in local.sources : key => flatten([for range in ranges : endswith(range, "/0") ? ["0.0.0.0/1", "128.0.0.0/1"] : [range]]) if local.up
  }
  name = "${var.cluster.name}-${each.key}"

  # The provider sends changed rules only along with a changed tag.
  tags = merge(local.tags, { HPCAGENT_RULES = sha1(join(" ", each.value)) })

  # This one is first, since a rule keeps what it leaves unset from the one that had its place.
  rule {
    rule_type = "OUTBOUND"
    protocol  = "ALL"
  }

  dynamic "rule" {
    for_each = each.value
    content {
      rule_type = "INBOUND"
      protocol  = each.key == "cluster" ? "ALL" : "TCP"
      range     = each.key == "cluster" ? null : "22"
      ip        = cidrhost(rule.value, 0)
      size      = pow(2, 32 - split("/", rule.value)[1])
    }
  }

  dynamic "rule" {
    for_each = local.reserves && each.key == "cluster" ? [opennebula_virtual_network.reservation[0].id] : []
    content {
      rule_type  = "INBOUND"
      protocol   = "ALL"
      network_id = rule.value
    }
  }

  lifecycle {
    replace_triggered_by = [terraform_data.networks]
  }
}
