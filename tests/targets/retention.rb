# Keeps and drops known numbers of objects. Each line of input is a method and its numbers.

class Kept; end
class Garbage; end
class Old; end
class Leak; end
class Warm; end

LETTER = 'x'.freeze

$kept = []
$old = []
$lasting = []

# Keeps one object in ten.
def keep(count)
  (count * 10).times do |index|
    object = Kept.new # @kept
    $kept << object if index % 10 == 0
  end
end

def churn(count)
  count.times { Garbage.new } # @garbage
end

def drop(count)
  $kept.fill(nil, 0, count).compact!
  $kept.size
end

# From 3.2 on, the length of a string decides the size of its slot.
def strings(count, length)
  count.times { $kept << (LETTER * length) } # @strings
end

def arrays(count, length)
  count.times { $kept << Array.new(length, 0) } # @arrays
end

# Leaves holes all over the heap, for recorded objects to die in.
def fragment(count)
  $old = Array.new(count * 4) { Old.new }.each_slice(4).map(&:first)
  count
end

def leak(count)
  count.times { $lasting << Leak.new } # @leak
end

def warm(count)
  count.times { $lasting << Warm.new } # @warm
end

def collect
  GC.start
  GC.count
end

def collections
  GC.count
end

def pages
  GC.stat(:heap_allocated_pages)
end

def instances
  [Kept, Garbage].map { |klass| ObjectSpace.each_object(klass).count }.join(' ')
end

def moved(statistics)
  statistics[:moved].values.inject(0, :+)
end

def compact
  moved(GC.compact)
end

def move_everything
  growth = RUBY_VERSION >= '3.2' ? :expand_heap : :double_heap
  moved(GC.verify_compaction_references(toward: :empty, growth => true))
end

def auto_compact
  GC.auto_compact = true
  before = GC.stat(:total_moved_objects)
  # It is left to an allocation to finish the collection, and so to move objects.
  GC.start(immediate_mark: false, immediate_sweep: false)
  Old.new until GC.latest_gc_info(:state) == :none
  GC.stat(:total_moved_objects) - before
end

def hoard(count)
  $hoard = Array.new(count) { Garbage.new } # @hoarded
  count
end

def release
  $hoard.clear.size
end

def trace
  require 'objspace'
  ObjectSpace.trace_object_allocations_start
end

def mix(count)
  random = Random.new(4)
  count.times do |index|
    object = case random.rand(4)
             when 0 then 'y' * random.rand(700) # @mixed_string
             when 1 then Array.new(random.rand(90)) # @mixed_array
             when 2 then Hash.new(index) # @mixed_hash
             else Kept.new # @mixed_object
             end
    $kept[random.rand(count / 20)] = object
  end
end

# As "LINE:CLASS=COUNT ...".
def traced_survivors
  GC.start
  GC.disable
  ObjectSpace.trace_object_allocations_stop
  counts = Hash.new(0)
  ObjectSpace.each_object do |object|
    next unless ObjectSpace.allocation_sourcefile(object) == __FILE__

    counts["#{ObjectSpace.allocation_sourceline(object)}:#{object.class}"] += 1
  end
  counts.map { |site, count| "#{site}=#{count}" }.join(' ')
end

$stdout.sync = true
fragment(Integer(ARGV[0])) if ARGV[0]
GC.start
puts 'ready'
while (line = $stdin.gets)
  name, *numbers = line.split
  # The GC is conservative, so it runs on a stack that has never held the objects.
  puts((name == 'collect' ? collect : Thread.new { send(name, *numbers.map(&:to_i)) }.value).to_s)
end
