# Usage: ruby overflow.rb main|thread|fiber
#
# Overflows the machine stack as many times as a line says, allocating at each level, and answers
# with the number of Widgets made. A hook reaches deeper than anything else here, so it is hit first.
require_relative 'serve'

NAMELESS = [Class.new].freeze
ONCE = [nil].freeze
$made = 0

def descend
  Widget.allocate # @widget
  $made += 1
  NAMELESS[0].allocate
  ONCE.each_entry { descend }
end

# Frames of another size, so that the stack ends at another point of the recursion each time.
def shifted(levels, &block)
  levels.zero? ? yield : catch(:never) { shifted(levels - 1, &block) }
end

def overflow(times)
  times.times do |levels|
    begin
      shifted(levels) { descend }
    rescue SystemStackError
      next
    end
  end
end

serve do |times|
  # Ruby gives up if the stack overflows during a GC.
  GC.disable
  case ARGV[0]
  when 'main' then overflow(times)
  when 'thread' then Thread.new { overflow(times) }.join
  when 'fiber' then Fiber.new { overflow(times) }.resume
  end
  GC.enable
  GC.start
  $made
end
