resource "openstack_networking_secgroup_v2" "cluster_firewall" {
  region      = var.cluster.region
  name        = "${var.cluster.name}-cluster"
  description = "The machines of an hpcagent cluster reach each other"
}

# By group and not by range, as an existing network has other machines in it.
resource "openstack_networking_secgroup_rule_v2" "inner_rule" {
  region            = var.cluster.region
  security_group_id = openstack_networking_secgroup_v2.cluster_firewall.id
  direction         = "ingress"
  ethertype         = "IPv4"
  remote_group_id   = openstack_networking_secgroup_v2.cluster_firewall.id
}

resource "openstack_networking_secgroup_v2" "head_firewall" {
  region      = var.cluster.region
  name        = "${var.cluster.name}-head"
  description = "SSH to the head of an hpcagent cluster"
}

resource "openstack_networking_secgroup_rule_v2" "ssh_from" {
  for_each          = var.cluster.allowed_ips
  region            = var.cluster.region
  security_group_id = openstack_networking_secgroup_v2.head_firewall.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 22
  port_range_max    = 22
  remote_ip_prefix  = each.key
}
