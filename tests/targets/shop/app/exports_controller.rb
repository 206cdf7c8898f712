class ExportsController
  def show
    [Order.all.map(&:to_csv).join]
  end
end
