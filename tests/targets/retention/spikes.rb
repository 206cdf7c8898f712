# Makes small garbage all the time, and a short spike for each command. It answers with the spike's bytes.
require 'objspace'
$stdout.sync = true
LOG = String.new
HELD = []
LETTER = 'y'.freeze

def steady
  100.times { |i| "row #{i}" * 200 } # @steady
end

def export(count = 6, size = 20_000_000)
  Array.new(count) { 'x' * size } # @export
end

def load_rows(count)
  count.times { HELD << LETTER * 30 } # @rows
  HELD
end

def spike(objects, seconds)
  bytes = objects.size * ObjectSpace.memsize_of(objects.first)
  sleep seconds
  objects.clear
  GC.start
  bytes
end

# Makes no garbage until the next line comes.
def hold(objects)
  puts 'holding'
  $stdin.gets
  spike(objects, 0)
end

# The line of a spike goes on to make a little garbage.
def spike_then_garbage
  spike(export(12, 10_000_000), 0).tap { GC.disable || export(1, 20_000) }
end

# The Strings get old during the job, so only a major GC would free them.
def balloon
  strings = export
  4.times { GC.start(full_mark: false) }
  GC.disable
  strings.map { |string| ObjectSpace.memsize_of(string) }.inject(:+).tap { strings.clear }
end

# The line's earlier Strings show that they die young. The last ones are left for the next GC.
def garbage
  2000.times { steady }
  GC.start
  GC.disable
  200.times { steady }
  GC.enable
  200 * 100 * ObjectSpace.memsize_of('row 50' * 200)
end

def append
  1000.times { LOG << 'z' * 10_000 } # @append
  GC.start
  ObjectSpace.memsize_of(LOG)
end

def perform(command, *arguments)
  case command
  when 'buffers' then spike(export, 0)
  when 'objects' then spike(load_rows(Integer(arguments[0])), Float(arguments[1]))
  when 'hold' then hold(load_rows(Integer(arguments[0])))
  when 'spike_then_garbage' then spike_then_garbage
  when 'balloon' then balloon
  when 'append' then append
  when 'garbage' then garbage
  end
end

3.times { GC.start }
puts 'ready'
loop do
  steady
  next unless IO.select([$stdin], nil, nil, 0.05)

  line = $stdin.gets or break
  puts Thread.new { perform(*line.split) }.value
end
