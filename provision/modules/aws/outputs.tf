output "ssh_host" {
  description = "The head's elastic IP."
  value       = local.up ? module.machines[0].public_addresses["head"] : null
}

output "ssh_port" {
  description = "The head's SSH port."
  value       = 22
}

output "data_device" {
  description = "The data disk on the head. Nitro gives it the volume's id, less the hyphen, as its serial number."
  value       = one([for attachment in aws_volume_attachment.data_attachment : "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${replace(attachment.volume_id, "-", "")}"])
}

output "machine_ids" {
  description = "By name."
  value       = local.up ? module.machines[0].ids : {}
}

output "public_addresses" {
  description = "The elastic IPs of the login nodes and the further heads, by name."
  value       = { for name, address in merge(module.machines[*].public_addresses...) : name => address if name != "head" }
}

output "shares" {
  description = "By path. An address works at once, and also in a VPC that does not use Amazon's DNS."
  value       = { for path, target in aws_efs_mount_target.mount_target : path => "${target.ip_address}:/" }
}

output "base" {
  description = "What the elastic module needs."
  value       = local.base
}

output "spot_notice" {
  description = "Where a spot node learns of its end. Until then the answer is 404."
  value = {
    url      = "http://169.254.169.254/latest/meta-data/spot/instance-action"
    headers  = {}
    contains = "terminate"
    token = {
      url     = "http://169.254.169.254/latest/api/token"
      headers = { X-aws-ec2-metadata-token-ttl-seconds = "60" }
      header  = "X-aws-ec2-metadata-token"
    }
  }
}
