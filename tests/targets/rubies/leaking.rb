# Keeps what it makes for each line of input, on a thread of its own, and reads a file.
STDOUT.sync = true

class Leak; end

module Registry
  LEAKS = []
end

def leak
  500.times { Registry::LEAKS << Leak.new } # @leak
  40.times { (@buffers ||= []) << 'x' * 100_000 } # @buffers
  File.read(__FILE__)
  GC.start
end

puts 'ready'
while STDIN.gets
  Thread.new { leak }.join
  puts 'done'
end
