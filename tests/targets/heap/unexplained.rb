# Grows in the way that ARGV[0] names. Those in STEPS go on all the while; a line of input runs one of JOBS.
require 'fiddle'
require 'zlib'

LIBC = Fiddle::Handle::DEFAULT
MMAP = Fiddle::Function.new(LIBC['mmap'], [Fiddle::TYPE_LONG] * 6, Fiddle::TYPE_LONG)
MEMSET = Fiddle::Function.new(LIBC['memset'], [Fiddle::TYPE_LONG] * 3, Fiddle::TYPE_LONG)
KEPT = []
TEXT = +''

def fill(address, size) = MEMSET.call(address, 1, size)

def leak_in_c
  address = Fiddle.malloc(20_000) # @malloc
  fill(address, 20_000)
end

def open_stream
  stream = Zlib::Deflate.new
  stream << 'text'
end

# On a thread of its own, so that no stale word of a stack keeps the objects.
def apart(&job) = Thread.new { job.call && nil }.join

def between_collections
  GC.start
  GC.disable
  yield
  GC.enable
end

STEPS = {
  'leak_beside_holder' => lambda do
    leak_in_c
    KEPT << 'x' * 50_000
  end,
  'holder_of_streams' => -> { KEPT << open_stream },
  'full_cache_of_streams' => lambda do
    KEPT << open_stream while KEPT.size <= 300
    KEPT.shift.tap(&:finish).close
  end,
  'growing_in_place' => lambda do
    TEXT << 'x' * 20_000
    2000.times { KEPT << 1 }
  end,
  'short_lived' => -> { Array.new(1000) { |index| 'x' * (index * 7) } },
  'gc_disabled' => lambda do
    GC.disable
    'x' * 100_000 # @disabled
  end
}.freeze

JOBS = {
  'old_garbage' => lambda do
    strings = Array.new(4) { 'x' * 30_000_000 } # @old
    4.times { GC.start(full_mark: false) }
    strings
  end,
  'young_strings' => -> { between_collections { 24_000.times { 'x' * 1000 } } },
  'young_arrays' => -> { between_collections { 15_000.times { Array.new(200, 0) } } },
  'holes_in_malloc' => -> { Array.new(120_000) { 'x' * 1000 }.each_slice(2000) { |slice| KEPT << slice[0] } },
  'free_slots' => -> { Array.new(3_000_000) { Object.new }.each_slice(300) { |slice| KEPT << slice[0] } },
  'one_block' => lambda do
    address = Fiddle.malloc(100 << 20) # @block
    fill(address, 100 << 20)
  end,
  'earlier_mapping' => -> { fill(MAPPING, 100 << 20) }
}.freeze

PROT_READ_WRITE = 3
MAP_PRIVATE_ANONYMOUS = 0x22
MAPPING = MMAP.call(0, 100 << 20, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0)

$stdout.sync = true
name = ARGV[0]
STEPS[name]&.call
puts 'ready'
while STEPS[name]
  STEPS[name].call
  sleep 0.02
end
while $stdin.gets
  apart(&JOBS.fetch(name))
  GC.start unless name.start_with?('old_', 'young_')
  puts 'done'
end
