# frozen_string_literal: true

# Holds a large heap. Each line on its input is a method and its arguments.

require 'io/wait'
require 'objspace'
require 'tempfile'

class Order
  def initialize(number)
    @name = "order #{number}"
    @lines = [number.to_s]
    @options = { number: number }
  end
end

Link = Struct.new(:following)

OBJECTS_PER_ORDER = 5
ORDERS = []
LEAKED = []

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def fill(objects)
  (Integer(objects) / OBJECTS_PER_ORDER).times { ORDERS << Order.new(_1) }
  GC.start
end

def leak(objects) = (Integer(objects) / OBJECTS_PER_ORDER).times { LEAKED << Order.new(_1) }

def chain(links) = Integer(links).times { $chain = Link.new($chain) }

# It holds the GVL all the while, so this is its pause too.
def dump_all
  Tempfile.create('heap') do |file|
    started = now
    ObjectSpace.dump_all(output: file)
    (now - started) / 1e9
  end
end

# Reads the clock until the next line comes, and gives the longest gap in seconds.
def watch_clock
  puts 'watching'
  longest = 0
  previous = now
  until $stdin.wait_readable(0)
    1000.times do
      current = now
      longest = current - previous if current - previous > longest
      previous = current
    end
  end
  $stdin.gets
  longest / 1e9
end

$stdout.sync = true
puts 'ready'
puts send(*$_.split).inspect while $stdin.gets
