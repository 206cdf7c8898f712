# A line has 20 old Fibers, 20 new ones and an Enumerator each make that many Widgets, in turns.
require_relative 'serve'

def start_fiber
  fiber = Fiber.new do
    loop do
      Fiber.yield
      Widget.new # @fiber
    end
  end
  fiber.tap(&:resume)
end

old = Array.new(20) { start_fiber }
source = Enumerator.new { |out| loop { out << Widget.new } } # @enumerator

serve do |count|
  fibers = old + Array.new(20) { start_fiber }
  count.times do
    fibers.each(&:resume)
    source.next
  end
  GC.start
  fibers.size
end
