class SalesReportJob
  include Sidekiq::Worker

  def perform
    Order.all.sum { |order| order.note.size }
  end
end
