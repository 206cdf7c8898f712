class InvoiceJob
  include Sidekiq::Worker

  def perform
    audit(Order.find(1))
  end

  def audit(order) = (Thread.current[:audit] ||= []) << order
end
