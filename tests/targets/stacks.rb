# Allocates through every kind of frame. Each case has a class of its own, and the answer to a line
# of input is Ruby's own backtrace for each class, as one line of JSON.

$backtraces = {}

def probe(name)
  klass = Object.const_defined?(name) ? Object.const_get(name) : Object.const_set(name, Class.new)
  klass.name # Ruby 2.3 finds a class's name only when asked
  $backtraces[name] = [klass.allocate, caller_locations(0)].last
end

class Cache
  def store(name)
    probe(name)
  end
  alias put store

  def in_blocks(name)
    [1].each { [2].map { probe(name) } }
  end

  def rescuing(name)
    raise 'expected'
  rescue RuntimeError
    probe(name)
  end

  def method_missing(name)
    probe(name)
  end

  define_method(:defined) { |name| probe(name) }
end

class SubCache < Cache
  def store(name)
    super
  end
end

class Foo
  def self.bar(name)
    probe(name)
  end
end

class SubFoo < Foo; end

module Tools
  def tool(name)
    probe(name)
  end
  module_function :tool

  module Mixin
    def mixed(name)
      probe(name)
    end
  end
end

class Host
  include Tools::Mixin
  extend Tools::Mixin
end

class Left; end
class Right; end
[Left, Right].each do |klass|
  klass.class_eval do
    def twin(name)
      probe(name)
    end
  end
end

def descend(depth, name)
  depth.zero? ? probe(name) : descend(depth - 1, name)
end

def methods_of_all_kinds
  Cache.new.store(:Plain)
  Cache.new.put(:Aliased)
  Cache.new.in_blocks(:InBlocks)
  Cache.new.rescuing(:Rescuing)
  Cache.new.defined(:Defined)
  Cache.new.Missing
  SubCache.new.store(:Super)
  Foo.bar(:Single)
  SubFoo.bar(:Inherited)
  Tools.tool(:ModuleFunction)
  Host.new.mixed(:Included)
  Host.mixed(:Extended)
  [[Left, :InLeft], [Right, :InRight]].each { |klass, name| klass.new.twin(name) }
  eval('probe(:Evaluated)', binding, 'template.erb', 7)
end

def other_stacks
  fiber = Fiber.new do
    Cache.new.store(:InFiber)
    Fiber.yield
    Foo.bar(:Resumed)
  end
  fiber.resume
  Cache.new.store(:BetweenFibers)
  fiber.resume
  Enumerator.new { |out| out << probe(:InEnumerator) }.next
  Thread.new { Cache.new.store(:InThread) }.join
end

# Often enough for a JIT to compile it all.
def everything
  20.times do
    methods_of_all_kinds
    other_stacks
  end
end

def deep
  descend(500, :Deep)
  descend(3000, :TooDeep)
end

# Each generation's class and code die, and the next takes their addresses.
def replaced
  40.times do |generation|
    name = "Generation#{generation}"
    eval("class #{name}; def call#{generation}; probe(:Of#{name}); end; end", TOPLEVEL_BINDING, "#{name}.rb", generation + 1)
    Object.const_get(name).new.send("call#{generation}")
    Object.send(:remove_const, name)
    $backtraces[:"Of#{name}"] = []
    GC.start
    GC.compact if generation % 10 == 9 && GC.respond_to?(:compact)
  end
end

def as_json(backtrace)
  backtrace.map { |frame| [frame.label, frame.path || '(no Ruby frame)', frame.lineno] }.inspect
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  $backtraces.clear
  send(line.chomp)
  puts "{#{$backtraces.map { |name, backtrace| "\"#{name}\": #{as_json(backtrace)}" }.join(', ')}}"
end
