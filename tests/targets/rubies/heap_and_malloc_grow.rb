# For each line of input it adds a million objects, and 140 MiB of malloc that Ruby knows nothing of.
require 'fiddle'

BLOCK_SIZE = 140 << 20
KEPT = []

$stdout.sync = true
puts 'ready'
while $stdin.gets
  1_000_000.times { KEPT << Object.new }
  block = Fiddle::Pointer.new(Fiddle.malloc(BLOCK_SIZE))
  (0...BLOCK_SIZE).step(4096) { block[_1] = 1 }
  puts 'done'
end
