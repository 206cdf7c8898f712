# In Ruby 1.8's syntax. Runs the method that each line of input names, and says "done".
STDOUT.sync = true

class Widget; end
class Last; end
LARGE = 0x1_0000_0000_0000_0000
Point = Struct.new(:x, :y)
Point.name # Ruby 1.8 names such a class only when asked.

module Shop
  class Cart; end

  module Filling
    def fill
      @kept = Cart.new # @fill
    end
  end

  class Clerk
    include Filling

    def self.serve
      new.order = 1
    end

    def order=(_)
      [1].each { fill } # @order
    end
  end
end

def values
  1001.times { @kept = 'text' } # @string
  1002.times { |i| @kept = [i, i] } # @array
  1003.times { |i| @kept = { i => i } } # @hash
  1004.times { |i| @kept = i.to_f } # @float
  1005.times { @kept = -LARGE } # @bignum
  1006.times { |i| @kept = proc { i } } # @proc
  1007.times { @kept = Time.allocate } # @data
  1008.times { |i| @kept = Point.new(i, i) } # @struct
  30_009.times { @kept = Widget.new } # @object
  1010.times { |i| @kept = (i..i) } # @range
  1011.times { nothing } # @scope
  12.times { @kept = Class.new(Widget).new } # @anonymous
  13.times { Widget.new.extend(Comparable) } # @singleton
  Array.new(4) { Thread.new { 500.times { Widget.new && Thread.pass } } }.each { |thread| thread.join } # @threads
  14.times { callcc { |again| again.call(Widget.new) } } # @callcc
  eval("\n\n77.times { Widget.new }", binding, 'evaluated.rb', 10)
end

def nothing; end

def stressed
  GC.stress = true
  50.times { Widget.new } # @stressed
  GC.stress = false
end

# Each class and file is dead before the next is made, which may then get its address.
def reuse
  40.times do |i|
    eval("class Brief#{i}; end; Brief#{i}.new; nil", TOPLEVEL_BINDING, "brief#{i}.rb")
    Object.send(:remove_const, "Brief#{i}")
    GC.start
  end
end

def keep
  $kept = Array.new(60_000) { Widget.new } # @kept
  60_000.times { Widget.new } # @garbage
  GC.start
end

def release
  $kept.fill(nil, 1000)
  GC.start
end

def stacks
  5.times { Shop::Clerk.serve } # @serve
end

def deep(levels = 1100)
  levels.zero? ? Widget.new : deep(levels - 1)
end

def finish_with_an_object
  STDOUT.syswrite(DONE)
  Last.new && STDIN.getc # @last
end

def collect
  3.times { GC.start }
  GC.disable
  GC.start
  GC.enable
end

def buffers
  20.times { @kept = 'x' * 100_000 } # @buffers
end

def files
  File.open(ARGV[0], 'w') { |file| 1000.times { file.write("nine more\n") } }
  File.open(ARGV[0]) { |file| file.each_line {} }
  File.open("#{ARGV[0]}.2", 'w') { |file| file.write('x' * 50_000) }
end

# miniruby has no sockets of its own, so these two use one that it inherited.
def connection
  @connection ||= IO.new(3, 'r+').tap { |socket| socket.sync = true }
end

def redis
  5.times do
    connection.write("*2\r\n$3\r\nGET\r\n$6\r\nabsent\r\n")
    connection.gets
  end
end

def answer
  nil until connection.gets == "\r\n"
  700.times { Widget.new }
  connection.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
end

def churn
  loop { values }
end

DONE = "done\n"
puts 'ready'
while (line = STDIN.gets)
  send(line.chomp)
  STDOUT.syswrite(DONE)
end
