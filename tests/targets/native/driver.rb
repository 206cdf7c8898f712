# Evaluates each line of its input, and answers with the result.

MEGABYTE = 1 << 20

class Importer
  def leak_slowly(rounds)
    rounds.times do
      Leaky.leak(10, 1000) # @leak
      Leaky.churn(100, 3000)
    end
  end

  def outer(size)
    Leaky.around { inner(size) } # @outer
  end

  def inner(size)
    [size].each { |each_size| Leaky.relay(each_size) } # @inner
  end

  def wait(size)
    Leaky.around { [1].each { Leaky.leak_then_wait(size) } }
  end

  def released(size)
    Leaky.without_gvl(size) # @released
  end
end

class Widget; end

def widget
  Widget.new # @widget
end

# In Ruby 2.3 a thread dies at once if its block is in one of the evaluated lines.
def sleeping_thread
  Thread.new { sleep }
end

def address_of(object)
  return object.object_id * 2 if RUBY_VERSION < '2.7'

  require 'objspace'
  ObjectSpace.dump(object)[/0x\h+/].hex
end

$stdout.sync = true
require ARGV.first if ARGV.first
puts 'ready'
while (line = $stdin.gets)
  puts eval(line, TOPLEVEL_BINDING).inspect
end
