variable "logins" {
  description = "The login nodes and the further heads, by name. The latter have no pool."
  type        = map(object({ pool = string, allowed_ips = set(string) }))
}

locals {
  # Further heads are behind the first one's firewall.
  pooled = [for login in var.logins : login if login.pool != ""]
  ssh_rules = merge([
    for login in local.pooled : { for range in login.allowed_ips : "${login.pool} ${range}" => { pool = login.pool, range = range } }
  ]...)
}

resource "openstack_networking_secgroup_v2" "login_firewall" {
  for_each    = toset(local.pooled[*].pool)
  region      = var.cluster.region
  name        = "${var.cluster.name}-login-${each.key}"
  description = "SSH to login nodes of an hpcagent cluster"
}

resource "openstack_networking_secgroup_rule_v2" "login_ssh_from" {
  for_each          = local.ssh_rules
  region            = var.cluster.region
  security_group_id = openstack_networking_secgroup_v2.login_firewall[each.value.pool].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 22
  port_range_max    = 22
  remote_ip_prefix  = each.value.range
}

# It goes with the name and not with the VM, so users keep their address when a node is replaced.
resource "openstack_networking_floatingip_v2" "login_address" {
  for_each    = var.logins
  region      = var.cluster.region
  pool        = var.external_network
  description = "${var.cluster.name}-${each.key}"
}

output "login_addresses" {
  description = "By name."
  value       = { for name, ip in openstack_networking_floatingip_v2.login_address : name => ip.address }
}
