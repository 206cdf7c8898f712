CATALOG = Array.new(20_000) { Object.new }
require 'widget'
