locals {
  # The heads and each pool of login nodes have a group of their own for SSH from outside.
  doors = {
    for pool, machines in local.fixed_by_pool : (pool == "" ? "head" : "${pool}-ssh") => {
      pool    = pool
      sources = setunion(pool == "" ? var.cluster.allowed_ips : machines[0].allowed_ips, try(var.cluster.vpn.peer_cidrs, []))
    } if contains(["head", "login"], machines[0].role)
  }
  ssh_rules = merge([for name, door in local.doors : { for range in door.sources : "${name} ${range}" => { door = name, range = range } }]...)
}

resource "ibm_is_security_group" "firewall" {
  for_each       = toset(concat(local.up ? ["cluster"] : [], length(local.mounted) > 0 ? ["shares"] : [], keys(local.doors)))
  name           = "${var.cluster.name}-${each.key}"
  vpc            = local.vpc.id
  resource_group = local.resource_group
  tags           = local.tags
}

# By group and not by range, as an existing network has other machines in it.
resource "ibm_is_security_group_rule" "inner_rule" {
  count     = local.up ? 1 : 0
  group     = ibm_is_security_group.firewall["cluster"].id
  direction = "inbound"
  protocol  = "any"
  remote    = ibm_is_security_group.firewall["cluster"].id
}

# A new group lets nothing out.
resource "ibm_is_security_group_rule" "outward_rule" {
  count     = local.up ? 1 : 0
  group     = ibm_is_security_group.firewall["cluster"].id
  direction = "outbound"
  protocol  = "any"
  remote    = "0.0.0.0/0"
}

resource "ibm_is_security_group_rule" "ssh_from" {
  for_each  = local.ssh_rules
  group     = ibm_is_security_group.firewall[each.value.door].id
  direction = "inbound"
  protocol  = "tcp"
  port_min  = 22
  port_max  = 22
  remote    = trimsuffix(each.value.range, "/32")
}

resource "ibm_is_security_group_rule" "nfs_rule" {
  count     = length(local.mounted) > 0 ? 1 : 0
  group     = ibm_is_security_group.firewall["shares"].id
  direction = "inbound"
  protocol  = "tcp"
  port_min  = 2049
  port_max  = 2049
  remote    = ibm_is_security_group.firewall["cluster"].id
}
