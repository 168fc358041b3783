locals {
  public = { for name, machine in var.machines : name => machine if contains(["head", "login"], machine.role) }
}

# The provider would show another address as an update, and do nothing.
resource "terraform_data" "address" {
  for_each = var.machines
  input    = each.value.address
}

# It outlives the VM, so a machine that is made anew keeps its addresses.
resource "ibm_is_virtual_network_interface" "interface" {
  for_each        = var.machines
  name            = "${var.cluster.name}-${each.key}-${var.interface_suffix}"
  subnet          = can(local.public[each.key]) ? var.base.login_subnet : var.base.subnet
  security_groups = concat([var.base.cluster_firewall], can(local.public[each.key]) ? [var.base.ssh_firewalls[each.value.pool]] : [])
  auto_delete     = false
  resource_group  = var.base.resource_group
  tags            = var.base.tags

  primary_ip {
    address     = each.value.address
    auto_delete = true
  }

  lifecycle {
    replace_triggered_by = [terraform_data.address[each.key]]
  }
}

# With a target of its own it would be replaced whenever that is.
resource "ibm_is_floating_ip" "public_address" {
  for_each       = local.public
  name           = "${var.cluster.name}-${each.key}"
  zone           = var.cluster.zone
  resource_group = var.base.resource_group
  tags           = var.base.tags
}

resource "ibm_is_virtual_network_interface_floating_ip" "public_route" {
  for_each                  = local.public
  virtual_network_interface = ibm_is_virtual_network_interface.interface[each.key].id
  floating_ip               = ibm_is_floating_ip.public_address[each.key].id
}

resource "ibm_is_instance" "machine" {
  for_each       = var.machines
  name           = "${var.cluster.name}-${each.key}"
  vpc            = var.base.vpc
  zone           = var.cluster.zone
  profile        = each.value.flavor
  image          = var.base.images["${each.value.image} ${each.value.arch}"]
  keys           = var.base.ssh_keys
  user_data      = lookup(var.user_data, each.key, null)
  resource_group = var.base.resource_group
  tags           = var.base.tags

  # With lookup, one new host or group would make these unknown for every VM, and so replace them all.
  dedicated_host  = contains(keys(var.hosts), each.key) ? var.hosts[each.key] : null
  placement_group = contains(keys(var.base.placement_groups), each.value.pool) ? var.base.placement_groups[each.value.pool] : null

  # Else the provider first stops the VM, and so can never delete one that has failed.
  wait_before_delete = false

  primary_network_attachment {
    name = "primary"
    virtual_network_interface {
      id = ibm_is_virtual_network_interface.interface[each.key].id
    }
  }

  # IBM names it. It may go later than its VM, and a name of ours would then not be free for the next one.
  boot_volume {
    size               = each.value.disk_gb
    encryption         = var.cluster.encryption_key
    tags               = var.base.tags
    auto_delete_volume = true
  }

  dynamic "availability" {
    for_each = each.value.spot ? ["spot"] : []
    content {
      class = availability.value
    }
  }

  # A stopped VM would go on billing for its disk.
  dynamic "availability_policy" {
    for_each = each.value.spot ? ["delete"] : []
    content {
      preemption = availability_policy.value
    }
  }

  # The login subnet has no gateway, so the first boot there needs the floating IP.
  depends_on = [ibm_is_virtual_network_interface_floating_ip.public_route]

  # Another image or other user-data would replace the VM. The guard takes any change to the boot volume for a rebuild, even to its tags.
  lifecycle {
    ignore_changes = [image, user_data, keys, boot_volume]
    precondition {
      # In base64, as length counts characters and not bytes.
      condition     = length(trimsuffix(trimsuffix(base64encode(lookup(var.user_data, each.key, "")), "="), "=")) <= ceil(65536 * 4 / 3)
      error_message = "The user-data of ${each.key} is over IBM's limit of 64 KiB."
    }
  }
}

output "ids" {
  description = "By name."
  value       = { for name, machine in ibm_is_instance.machine : name => machine.id }
}

output "public_addresses" {
  description = "Those of the heads and the login nodes, by name."
  value       = { for name, ip in ibm_is_floating_ip.public_address : name => ip.address }
}
