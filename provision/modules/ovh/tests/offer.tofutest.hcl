# For OpenTofu alone: Terraform cannot mock a list of nested attributes.
mock_provider "ovh" {
  mock_data "ovh_cloud_project_images" {
    defaults = {
      images = [
        { id = "debian-id", name = "Debian 13", creation_date = "", flavor_type = "", min_disk = 0, min_ram = 0, plan_code = "", region = "", size = 0, status = "", tags = [], type = "", user = "", visibility = "" },
      ]
    }
  }
  mock_data "ovh_cloud_project_flavors" {
    defaults = {
      flavors = [
        { id = "b3-8-id", name = "b3-8", vcpus = 2, available = true, capabilities = [], disk = 0, inbound_bandwidth = 0, os_type = "", outbound_bandwidth = 0, plan_codes = null, quota = 0, ram = 0, region = "", type = "" },
      ]
    }
  }
}

run "offer" {
  module {
    source = "./offer"
  }
  variables {
    project = "p"
    region = "SBG5"
  }
  assert {
    condition = output.images["Debian 13"] == "debian-id" && output.flavors["b3-8"].vcpus == 2
    error_message = "Images and flavors must be found by name."
  }
}
