# Usage: ruby roots.rb [EXTENSION]
#
# Evaluates each line of its input. `hold_in_every_way` keeps objects through each kind of root and
# holder that this Ruby has, with a class for each kind, so that they can be counted apart.
$VERBOSE = nil
require ARGV[0] if ARGV[0]

EACH = 20
KEPT = []
module Held; end
class Holder; end

class Upload
  def initialize
    @data = 'x' * 100
    ObjectSpace.define_finalizer(self, proc { @data = nil })
  end
end

# A finalizer that is no Proc.
class Remover
  def initialize(held)
    @held = held
  end

  def call(_id); end
end

def closure(held)
  proc { held }
end

def kept(object)
  KEPT << object
  object
end

def await_sleep(thread)
  Thread.pass until thread.stop?
end

WAYS = {
  FinalizerBlock: ->(make) { ObjectSpace.define_finalizer(kept(Object.new), closure(make.call)) },
  FinalizerObject: ->(make) { ObjectSpace.define_finalizer(kept(Object.new), Remover.new(make.call)) },
  OwnFinalizer: ->(make) { make.call.each { |held| ObjectSpace.define_finalizer(held, closure(held)) } },
  AtExit: ->(make) { at_exit(&closure(make.call)) },
  Trap: ->(make) { trap('USR2', &closure(make.call)) },
  ExitTrap: ->(make) { trap('EXIT', &closure(make.call)) },
  Global: ->(make) { $global = make.call },
  TraceVar: ->(make) { trace_var(:$traced, closure(make.call)) },
  Constant: ->(make) { Holder.const_set(:LIST, make.call) },
  PrivateConstant: ->(make) { Holder.const_set(:HIDDEN, make.call) && Holder.private_constant(:HIDDEN) },
  ClassVariable: ->(make) { Holder.class_variable_set(:@@list, make.call) },
  ClassIvar: ->(make) { Holder.instance_variable_set(:@list, make.call) },
  SingletonIvar: ->(make) { kept(Object.new).singleton_class.instance_variable_set(:@list, make.call) },
  GenericIvar: ->(make) { ['text'.dup, [], {}, Time.now, proc {}].each { |owner| kept(owner).instance_variable_set(:@list, make.call) } },
  ManyIvars: ->(make) { owner = kept(Object.new); make.call.each_with_index { |held, i| owner.instance_variable_set("@v#{i}", held) } },
  StructMember: ->(make) { kept(Struct.new(:list).new(make.call)) },
  HashKey: ->(make) { kept({}.compare_by_identity)[make.call] = 1 },
  HashDefault: ->(make) { kept([Hash.new(make.call), Hash.new(&closure(make.call))]) },
  SharedArray: ->(make) { kept(make.call[1..-1]) },
  ThreadLocal: ->(make) { Thread.main[:list] = make.call },
  ThreadVariable: ->(make) { Thread.main.thread_variable_set(:list, make.call) },
  ThreadStack: ->(make) { await_sleep(Thread.new { held = make.call; sleep; held }) },
  ThreadValue: ->(make) { kept(Thread.new { make.call }).join },
  PendingInterrupt: lambda { |make|
    thread = Thread.new { Thread.handle_interrupt(Object => :never) { Queue.new.pop } }
    await_sleep(thread)
    thread.raise(RuntimeError.new.tap { |error| error.instance_variable_set(:@list, make.call) })
  },
  FiberStack: ->(make) { kept(Fiber.new { held = make.call; Fiber.yield; held }).resume },
  FiberLocal: ->(make) { kept(Fiber.new { Thread.current[:list] = make.call; Fiber.yield }).resume },
  Enumerator: ->(make) { kept(make.call.each).next },
  Queue: ->(make) { kept(Queue.new) << make.call },
  Closure: ->(make) { kept(closure(make.call)) },
  Binding: ->(make) { kept(closure(nil).binding).local_variable_set(:added, make.call) },
  TopLevelBinding: ->(make) { TOPLEVEL_BINDING.local_variable_set(:added, make.call) },
  BoundMethod: ->(make) { kept(make.call.method(:size)) },
  DefinedMethod: ->(make) { Holder.send(:define_method, :list, &closure(make.call)) },
  ExceptionReceiver: ->(make) { begin; make.call.missing; rescue NameError => e; kept(e); end },
  TracePoint: ->(make) { TracePoint.new(:class, &closure(make.call)).enable },
  Autoload: ->(make) { Holder.autoload(:Later, '/no/such/file'.dup.tap { |path| path.instance_variable_set(:@list, make.call) }) },
  Autoloading: lambda { |make|
    # Until the file has been loaded, only the VM's record of the autoload has the constant's value.
    File.write('autoloaded.rb', 'Holder::Pending = Thread.current[:make].call; sleep')
    Holder.autoload(:Pending, File.expand_path('autoloaded.rb'))
    thread = Thread.new { Thread.current[:make] = make; Holder::Pending }
    Thread.pass until thread.stop? && thread.backtrace.first.include?('autoloaded.rb')
  },
  # A JIT, or else an inline cache, goes on holding a constant that was removed.
  CompiledCode: lambda { |make|
    Holder.const_set(:REMOVED, make.call)
    Holder.class_eval('def self.removed; REMOVED; end')
    50.times { Holder.removed }
    Holder.send(:remove_const, :REMOVED)
  },
  ObjectId: ->(make) { make.call.each(&:object_id) },
  WeakMap: ->(make) { map = kept(ObjectSpace::WeakMap.new); make.call.each { |held| map[held] = held } },
  WeakMapValue: ->(make) { map = kept(ObjectSpace::WeakMap.new); make.call.each { |held| map[kept(Object.new)] = held } },
  Dropped: ->(make) { make.call }
}

if defined?(ObjectSpace::WeakKeyMap)
  WAYS[:WeakKeyMapKey] = ->(make) { map = kept(ObjectSpace::WeakKeyMap.new); make.call.each { |held| map[held] = 1 } }
  WAYS[:WeakKeyMapValue] = ->(make) { kept(ObjectSpace::WeakKeyMap.new)[kept(Object.new)] = make.call }
end
WAYS[:FiberStorage] = ->(make) { kept(Fiber.new(storage: { list: make.call }) {}) } if Fiber.respond_to?(:[])
WAYS[:DataMember] = ->(make) { kept(Data.define(:list).new(make.call)) } if RUBY_VERSION >= '3.2'
WAYS[:SetMember] = ->(make) { kept(Set.new(make.call)) } if RUBY_VERSION >= '4'
WAYS[:RactorLocal] = ->(make) { Ractor.current[:list] = make.call } if defined?(Ractor)
if ARGV[0]
  require 'continuation'
  WAYS[:Continuation] = ->(make) { held = make.call; callcc { |continuation| kept(continuation) }; held }
  WAYS[:RegisteredAddress] = ->(make) { register_address(make.call) }
  WAYS[:MarkObject] = ->(make) { register_mark_object(make.call) }
  WAYS[:VariableInC] = ->(make) { define_variable(make.call) }
  WAYS[:MarkFunction] = ->(make) { kept(wrap(make.call)) }
end

# A thread that has ended leaves no stale words on a stack.
def apart(&block)
  Thread.new(&block).join
  nil
end

def hold_in_every_way
  WAYS.each do |name, way|
    held = Held.const_set(name, Class.new)
    apart { way.call(-> { Array.new(EACH) { held.new } }) }
  end
end

# With several Ractors, each_object sees only shareable objects.
def hold_in_ractors
  %i[RactorStack OtherRactorLocal RactorMessage].each { |name| Held.const_set(name, Class.new) }
  ractor = Ractor.new do
    held = Array.new(EACH) { Ractor.make_shareable(Held::RactorStack.new) }
    Ractor.current[:list] = Array.new(EACH) { Ractor.make_shareable(Held::OtherRactorLocal.new) }
    Ractor.main.send(:holding)
    sleep
    held
  end
  Ractor.receive
  apart { ractor.send(Ractor.make_shareable(Array.new(EACH) { Held::RactorMessage.new })) }
end

def counts_after_gc
  3.times { GC.start }
  Held.constants.map { |name| "#{name}=#{ObjectSpace.each_object(Held.const_get(name)).count}" }.join(' ')
end

def dump_all(path)
  require 'objspace'
  File.open(path, 'w') { |file| ObjectSpace.dump_all(output: file) }
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  answer = eval(line)
  puts answer.is_a?(String) ? answer : 'done'
end
