locals {
  # By login pool, and for the heads.
  ssh_from = {
    for pool, machines in local.fixed : pool => pool == "head" ? var.cluster.allowed_ips : machines[0].allowed_ips
    if contains(["head", "login"], machines[0].role)
  }
  ssh_rules = merge([for pool, ranges in local.ssh_from : { for range in ranges : "${pool} ${range}" => { pool = pool, range = range } }]...)
}

resource "aws_security_group" "cluster_firewall" {
  count       = local.up ? 1 : 0
  vpc_id      = local.vpc_id
  name        = var.cluster.name
  description = "The machines and shares of an hpcagent cluster reach each other"
  tags        = { Name = var.cluster.name }
}

# By group and not by range, as an existing network has other machines in it.
resource "aws_vpc_security_group_ingress_rule" "inner_rule" {
  count                        = local.up ? 1 : 0
  security_group_id            = aws_security_group.cluster_firewall[0].id
  ip_protocol                  = "-1"
  referenced_security_group_id = aws_security_group.cluster_firewall[0].id
}

resource "aws_vpc_security_group_egress_rule" "outward_rule" {
  count             = local.up ? 1 : 0
  security_group_id = aws_security_group.cluster_firewall[0].id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_security_group" "ssh_firewall" {
  for_each    = local.ssh_from
  vpc_id      = local.vpc_id
  name        = "${var.cluster.name}-${each.key}-ssh"
  description = "SSH to the head or the login nodes of an hpcagent cluster"
  tags        = { Name = "${var.cluster.name}-${each.key}-ssh" }
}

resource "aws_vpc_security_group_ingress_rule" "ssh_from" {
  for_each          = local.ssh_rules
  security_group_id = aws_security_group.ssh_firewall[each.value.pool].id
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = each.value.range
}
