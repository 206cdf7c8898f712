# Moves live classes and code onto the addresses of dead ones, in the way that ARGV[0] names.
require File.expand_path('measured.rb', File.dirname(__FILE__))

def instantiate(klass)
  3.times { klass.allocate } # @shared
end

def create(prefix)
  Array.new(300) do |number|
    name = "#{prefix}#{number}"
    code = eval('proc { 2.times { Object.new } }', TOPLEVEL_BINDING, "#{name}.rb", number + 1)
    [Object.const_set(name, Class.new), code]
  end
end

def use(pairs)
  pairs.each { |klass, code| instantiate(klass) && code.call }
end

def compact
  case ARGV[0]
  when 'compact' then GC.compact
  when 'verify'
    growth = RUBY_VERSION >= '3.2' ? :expand_heap : :double_heap
    GC.verify_compaction_references(growth => true, toward: :empty)
  when 'auto'
    GC.auto_compact = true
    GC.start
    GC.auto_compact = false
  end
end

def moved_objects
  GC.stat(:total_moved_objects)
rescue ArgumentError
  GC.stat(:compact_count)
end

measured do
  doomed = create('Doomed')
  survivors = create('Survivor')
  use(doomed)
  use(survivors)
  doomed.each { |klass, _| Object.send(:remove_const, klass.name) }.clear
  3.times do
    compact
    use(survivors)
  end
  abort 'nothing moved' if moved_objects == 0
end
