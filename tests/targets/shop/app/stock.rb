require 'observer'

module Stock
  extend Observable
end
