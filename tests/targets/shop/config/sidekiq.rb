require_relative 'boot'
require_relative '../jobs/invoice_job'
require_relative '../jobs/sales_report_job'
