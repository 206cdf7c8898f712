class OrdersController
  def index
    (1..20).map { |id| Order.find(id).to_csv }
  end
end
