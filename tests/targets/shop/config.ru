# The application of docs/guides. Each guide finds one of its faults, and shows the fix as a diff
# that the tests apply to a copy. The guides quote these files' line numbers.
require_relative 'config/boot'

run(lambda do |env|
  body = case env['PATH_INFO']
         when '/export' then ExportsController.new.show
         when '/labels' then LabelsController.new.index
         when '/orders' then OrdersController.new.index
         else ProductsController.new.show
         end
  [200, {}, body]
end)
