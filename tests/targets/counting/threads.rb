# Threads that exist before memprof attaches, and threads that start afterwards.
require File.expand_path('measured.rb', File.dirname(__FILE__))

class Early; end
class Late; end

gate = Queue.new
early = Array.new(5) do
  Thread.new { gate.pop.times { |i| Early.new && i % 100 == 0 && Thread.pass } } # @early
end
Thread.pass until gate.num_waiting == early.size

measured do
  late = Array.new(5) { Thread.new { 3000.times { |i| Late.new && i % 100 == 0 && Thread.pass } } } # @late
  early.each { gate << 2000 }
  (early + late).each(&:join)
end
