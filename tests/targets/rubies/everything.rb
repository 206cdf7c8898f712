# A little work, and then the whole workload and a literal that starts its line, which is measured.
require File.expand_path('../counting/measured.rb', File.dirname(__FILE__))
require File.expand_path('../counting/workload.rb', File.dirname(__FILE__))

def literal(number)
  @kept = number
  @kept = 'text' # @literal
end

rest
rest
100.times { Object.new }
before = rest
Workload.run
500.times { |number| literal(number) }
puts rest - before
