class ProductsController
  def show
    Stock.add_observer(self)
    @page = '<li>Teapot</li>' * 100
    [@page]
  end

  def update = @page = nil
end
