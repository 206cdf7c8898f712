# Usage: ruby near_limit.rb OBJECTS MEBIBYTES [LOAD]
#
# Keeps about that many small objects, that much in large strings, and 100 Markers. A load runs flat
# out, and takes no more memory once the program is ready. Each line of input is a command.

class Marker; end

class Row
  def initialize = @name = +'row'
end

MIB = 1 << 20
MARKERS = Array.new(100) { Marker.new }
GC.disable # This is quicker, and leaves no free slots.
ROWS = Array.new(Integer(ARGV[0]) / 2000) { Array.new(1000) { Row.new } }
STRINGS = Array.new(Integer(ARGV[1])) { 'x' * MIB }
LEAKED = []

# Each page that is written to while a copy lives takes a new one.
def writing = STRINGS.each { |string| 256.times { string.setbyte(_1 * 4096, 121) } }

# The same on two CPUs, since a read gives up the GVL.
def reading
  $zeros ||= File.open('/dev/zero')
  STRINGS.each_slice((STRINGS.size + 1) / 2).map { |half| Thread.new { half.each { $zeros.sysread(MIB, _1) } } }.each(&:join)
end

# Replacing a tenth of the rows makes each sweep write to pages all over the heap.
def collecting
  ROWS.each { |rows| 100.times { rows[rand(1000)] = Row.new } }
  GC.start
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def time_stalls
  $stall = 0
  last = now
  Thread.new { loop { sleep(0.002) && $stall = [$stall, -last + (last = now)].max } }
end

srand(1)
GC.enable
GC.start
if (load = ARGV[2])
  3.times { collecting } if load == 'collecting'
  Thread.new { loop { send(load) } }
end
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  command, count = line.split
  case command
  when 'leak' then Integer(count).times { LEAKED << "leak #{_1} #{'x' * 500}" } # @leak
  when 'time' then time_stalls
  end
  puts command == 'stall' ? sleep(0.01) && $stall : 'done'
end
exit!(0)
