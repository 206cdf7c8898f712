STDOUT.sync = true
$ready = "ready\n".freeze

# Allocates nothing once it has run, so the count holds for as long as it waits. It avoids
# constants, whose caches are objects that any new constant can make stale.
def rest
  count = GC.stat(:total_allocated_objects)
  $stdout.syswrite($ready)
  $stdin.getbyte
  count
end

# Rests twice before the block and once after it, then prints how many objects it allocated.
def measured
  rest
  before = rest
  yield
  puts rest - before
end
