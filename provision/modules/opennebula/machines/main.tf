resource "opennebula_virtual_machine" "machine" {
  for_each    = var.machines
  name        = "${var.prefix}-${each.key}"
  template_id = each.value.template_id
  vcpu        = each.value.vcpus
  cpu         = each.value.cpu_share
  memory      = each.value.memory_mib
  context     = local.contexts[each.key]
  tags        = var.tags

  # Only the first head has a disk that outlives it.
  hard_shutdown = each.key != "head"

  dynamic "disk" {
    for_each = each.value.disks
    content {
      image_id        = disk.value.image_id
      size            = disk.value.size
      target          = disk.value.target
      volatile_type   = disk.value.volatile_type
      volatile_format = disk.value.volatile_format
      cache           = disk.value.cache
      discard         = disk.value.discard
      io              = disk.value.io
    }
  }

  dynamic "nic" {
    for_each = each.value.nics
    content {
      network_id      = nic.value.network_id
      security_groups = nic.value.security_groups
      ip              = nic.key == 0 && each.value.address != "" ? each.value.address : null
      model           = "virtio"
    }
  }

  dynamic "vmgroup" {
    for_each = each.value.groups
    content {
      vmgroup_id = vmgroup.value.id
      role       = vmgroup.value.role
    }
  }

  timeouts {
    create = var.create_timeout
  }

  lifecycle {
    ignore_changes = [
      # These count only for a new VM. The provider would swap disks and NICs under a running one, or switch it off.
      template_id, context, disk, nic, vcpu, cpu, memory,
      # These are the template's or the site's, and the provider would plan to remove them.
      os, graphics, cpumodel, description, sched_requirements, sched_ds_requirements, lock,
    ]

    precondition {
      condition     = length(local.scripts[each.key]) <= local.longest_script
      error_message = "The first-boot script of ${each.key} is too long for OpenNebula's context, which has room for just under 96 KiB."
    }
  }
}

output "made" {
  description = "By name, the VM's id and the address of each NIC."
  value       = { for name, machine in opennebula_virtual_machine.machine : name => { id = machine.id, addresses = machine.nic[*].computed_ip } }
}

output "vms" {
  description = "By name, what tests look at."
  sensitive   = true
  value = { for name, vm in opennebula_virtual_machine.machine : name => {
    id      = vm.id, name = vm.name, template_id = vm.template_id, size = [vm.vcpu, vm.cpu, vm.memory], tags = vm.tags
    context = vm.context, disk = vm.disk, nic = vm.nic, vmgroup = vm.vmgroup, timeouts = vm.timeouts, hard_shutdown = vm.hard_shutdown
  } }
}
