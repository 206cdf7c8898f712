# Keeps structures of known shapes and sizes. Each line of input is evaluated.
module Catalog
  class Record; end

  module Priced; end

  class Product < Record
    include Priced

    def initialize(number)
      @name = "#{number} ".ljust(10_000, 'p')
    end
  end

  class Index
    def initialize
      @products = Array.new(600) { |number| Product.new(number) }
    end
  end

  MAIN = Index.new

  # The VM caches the constant where this method reads it.
  def self.main
    MAIN
  end
  2.times { main }
end

class Node
  attr_accessor :before, :after, :value
end

class Deque
  def push(value)
    node = Node.new
    node.value = value
    node.before = @tail
    @tail ? @tail.after = node : @head = node
    @tail = node
  end
end

Branch = Struct.new(:label, :branches)

def branch(depth)
  Branch.new("branch #{rand}".ljust(200), depth.zero? ? [] : Array.new(2) { branch(depth - 1) })
end

def build_chains
  $list = (1..30_000).reduce(nil) { |rest, _| Node.new.tap { |node| node.after = rest } }
  $deque = Deque.new
  10_000.times { |number| $deque.push(number.to_s.ljust(100, 'd')) }
  $tree = branch(12)
end

def build_shared
  $first_name = $second_name = Array.new(200) { |number| number.to_s.ljust(10_000, 's') }
  $by_id = Array.new(150) { |number| number.to_s.ljust(10_000, 'i') }
  $by_age = $by_id.reverse
end

module Geo
  CACHE = Array.new(9000) { 'hunter2'.ljust(100, '.') }
  REGIONS = ('aa'..'dz').map { |key| [key, Array.new(20) { |number| "#{key} #{number}".ljust(500) }] }.to_h
end

module Plugins
  300.times { |number| const_set("P#{number}", number.to_s.ljust(3000, 'c')) }
end

def work
  rows = Array.new(100) { |number| number.to_s.ljust(10_000, 'w') }
  products = Catalog::MAIN.instance_variable_get(:@products)
  sleep
  [rows, products]
end

# The Strings get old while they are in use, so no minor GC frees them.
def make_garbage
  Thread.new do
    strings = Array.new(6) { 'x' * 20_000_000 }
    4.times { GC.start(full_mark: false) }
    strings.size
  end.join
end

Thread.new { build_chains && build_shared }.join
worker = Thread.new { work }
Thread.pass until worker.stop?
GC.start
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  eval(line)
  puts 'done'
end
