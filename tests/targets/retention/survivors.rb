# Leaks beside garbage, and collects only when it is told to.
$stdout.sync = true
class Leaked; end
class Dropped; end
KEPT = []
COUNT = 1000

def leak
  KEPT << Leaked.new # @leaked
  KEPT << File.allocate # @unprotected
end

def drop
  Dropped.new # @dropped
  File.allocate # @unprotected_garbage
end

def work
  COUNT.times { leak && 10.times { drop } }
end

# Enough for the GC to sweep lazily, and to leave most pages unswept.
def keep_briefly
  $briefly = Array.new(50 * COUNT) { Dropped.new } # @unswept
  3.times { GC.start }
  $briefly.clear
  GC.start(immediate_sweep: false)
end

3.times { GC.start }
GC.disable
puts 'ready'
while (command = $stdin.gets)
  case command.chomp
  when 'work' then work
  when 'collect' then GC.enable; GC.start(full_mark: false); GC.disable
  when 'keep briefly' then GC.enable; keep_briefly
  end
  puts 'done'
end
