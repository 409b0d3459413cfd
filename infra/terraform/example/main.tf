# A whole deployment:
#
#   terraform init && terraform apply -var project=PROJECT -var region=REGION

terraform {
  required_version = ">= 1.11"
}

variable "project" {
  description = "ID of the Google Cloud project."
  type        = string
}

variable "region" {
  description = "Region to deploy in."
  type        = string
}

module "fairlane" {
  source = "./.."

  project = var.project
  region  = var.region
}

output "log_in" {
  description = "How to log in."
  value       = module.fairlane.log_in
}

output "dashboard_url" {
  description = "The dashboard in Cloud Monitoring."
  value       = module.fairlane.dashboard_url
}

output "api_url" {
  description = "Address of the API, which cloudbuild.yaml reads."
  value       = module.fairlane.api_url
}

output "admin_key_version" {
  description = "Where the administrator's key is, which cloudbuild.yaml reads."
  value       = module.fairlane.admin_key_version
}
