# Leaks in many ways at once. It reads commands, and runs on every Ruby from 2.3 on.
begin
  require 'set'
rescue LoadError
  nil # A miniruby has no library.
end
$stdout.sync = true

Node = Struct.new(:before, :after, :payload)
class Link
  def initialize(other)
    @other = other
  end
end
class Sought; end
class Kept; end
class Shelved; end
class Nested; end
module Generated; end
module Codes; end
class Wrapped
  prepend Module.new
end

class Ledger
  SEEN = defined?(Set) && Set.new
  @@audit = []
  @known = []
  class << self
    attr_reader :known
  end

  def initialize
    @entries = []
    @head = @tail = Node.new
    @workers = []
  end

  def note(number)
    @entries << "entry #{number}"
    @@audit << "audit #{number}"
  end

  def append
    @tail = @tail.after = Node.new(@tail, nil, 'payload' * 20)
  end

  def work
    @workers << Thread.new { 'result' * 20 }.join
  end
end

module Hooks
  def self.close_at_exit(text)
    at_exit { text.clear } # @at_exit
  end

  def self.finalize(object)
    ObjectSpace.define_finalizer(object, proc { object }) # @finalizer
  end

  def self.add_method(number)
    Generated.send(:define_method, "generated_#{number}") { number }
    Wrapped.send(:define_method, "generated_#{number}") { nil }
  end
end

LEDGER = Ledger.new
$links = nil
$fibers = []

def leak(count)
  count.times do |number|
    LEDGER.note(number)
    LEDGER.append
    LEDGER.work if number % 100 == 0
    Ledger.known << "known #{number}"
    Ledger::SEEN << "seen #{number}"
    $links = Link.new($links)
    $fibers << Fiber.new { Fiber.yield }.tap(&:resume) if number % 50 == 0
    Hooks.close_at_exit('connection' * 5)
    Hooks.finalize(Object.new)
    Hooks.add_method(number)
    Codes.const_set("CODE_#{number}", "code #{number}")
  end
end

def hold(ready) # @hold
  number = 1
  sought = Sought.new
  ready << number
  sleep
  sought
end

def capture(ready) # @capture
  kept = Kept.new
  [1].each do
    ready << binding.class
    sleep
  end
  kept
end

def shelve # @shelve
  shelved = Shelved.new
  Fiber.yield
  shelved
end

def nest(ready, depth) # @nest
  nested = Nested.new
  depth > 1 ? Nested.new.tap { nest(ready, depth - 1) } : (ready << nested.class) && sleep
end

def hold_in_frames
  ready = Queue.new
  Thread.new { hold(ready) }
  Thread.new { capture(ready) }
  Thread.new { nest(ready, 50) }
  ($shelf = Fiber.new { shelve }).resume
  3.times { ready.pop }
end

# The note is older than the first snapshot and grows once, so it is a second holder of the same name.
def poll(round, note) # @poll
  messages = Array.new(10) { 'message' * 50 }
  reply = 'reply' * 50
  note << reply if round == 100
  sleep 0.02
  poll(round + 1, note) + messages.size
end

def chain # @chain
  head = nil
  head = Link.new(head) while sleep 0.005 # @link
end

def handle
  rows = Array.new(2000) { 'row' * 20 }
  sleep 0.3
  rows.size
end

def grow_on_stacks
  Thread.new { poll(0, 'note' * 20) }
  Thread.new { chain }
  Thread.new { loop { handle } }
end

puts 'ready'
while (line = $stdin.gets)
  send(*line.split.map { |word| word =~ /\A\d+\z/ ? word.to_i : word })
  puts 'done'
end
