# Has the heap's page with the latest object given back, and its memory reused for Arrays of a number
# that looks like the flags of an empty Array. No object is made meanwhile.
$stdout.sync = true
LOOKS_LIKE_FLAGS = 0x10002007 >> 1

def refill(arrays, garbage)
  garbage.times { KEPT << Object.new }
  KEPT.clear
  8.times { GC.start }
  index = 0
  while index < arrays.size
    arrays[index].fill(LOOKS_LIKE_FLAGS, 0, 20_000)
    index += 1
  end
end

KEPT = []
arrays = Array.new(300) { [] }
refill([[]], 1)
puts 'ready'
while $stdin.gets
  refill(arrays, 300_000)
  puts 'refilled'
end
