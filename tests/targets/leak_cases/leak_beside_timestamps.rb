# A C function leaks on a line that also makes Time objects, in a program too quiet for a GC.
require "fiddle"

STRDUP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["strdup"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_LONG)
TEXT = ("flag=on;" * 4_000).freeze

Array.new(50_000) { Object.new }
GC.start
count = 0
loop do
  $checked_at = STRDUP.call(TEXT) && Time.now # @cause
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.05
end
