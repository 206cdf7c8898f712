# Leaks in many ways. Each line of input is a method and its arguments; it answers with the result.
require 'thread'

class Item
  def initialize(number)
    @number = number
    @text = "item #{number}" # @text
  end
end

class Link
  def initialize(following)
    @following = following
  end
end

class Passing < Item; end

module Shop
  ORDERS = []
  BY_ID = {}
  BY_NAME = {}
  SESSIONS = {}
  RECENT = Array.new(500) { |number| Item.new(number) }
  SETTINGS = { hooks: { 'after.save' => [], 'before.save' => [] }, 'kT3xQ9zLm2Vw8RbN' => [] }
  JOBS = Queue.new
  KINDS = []
  Tally = Struct.new(:name, :seen)
  TALLY = Tally.new('tally', [])

  class Prices
    @memo = {}
    @@audit = String.new
    @@audit << 'x' * 4_000_000
    @@audit[100..-1] = ''
    @numbers = []

    def self.of(number)
      @memo[number] ||= Item.new(number) # @memo
    end

    def self.audit(text)
      @@audit << text
    end

    def self.count(number)
      @numbers << number
    end
  end

  def self.recorder
    calls = []
    lambda { |item| calls << item } # @closure
  end
  RECORD = recorder
end

$events = []
$chain = nil
$serial = 0
$inbox = Queue.new
$done = Queue.new
Thread.abort_on_exception = true
Thread.new do
  Thread.current[:log] = []
  Thread.current.thread_variable_set(:notes, [])
  $done << true
  loop { $done << $inbox.pop.call }
end
$done.pop

def item
  Item.new($serial += 1) # @item
end

def in_worker(&block)
  $inbox << block
  $done.pop
end

KINDS = {
  'constant' => -> { Shop::ORDERS << item },
  'global' => -> { $events << item },
  'memo' => -> { Shop::Prices.of($serial += 1) },
  'thread_local' => -> { in_worker { Thread.current[:log] << item && nil } },
  'thread_variable' => -> { in_worker { Thread.current.thread_variable_get(:notes) << item && nil } },
  'queue' => -> { Shop::JOBS << item },
  'closure' => -> { Shop::RECORD.call(item) },
  'key' => -> { Shop::SETTINGS[:hooks]['after.save'] << item },
  'secret_key' => -> { Shop::SETTINGS['kT3xQ9zLm2Vw8RbN'] << item },
  'member' => -> { Shop::TALLY.seen << item },
  'string' => -> { Shop::Prices.audit('y' * 1000) },
  'numbers' => -> { Shop::Prices.count($serial += 1) },
  'classes' => -> { Shop::KINDS << Class.new(Item) },
  'chain' => -> { $chain = Link.new($chain) },
  'indexed' => -> { Shop::BY_ID[$serial] = Shop::BY_NAME[$serial] = item },
  'threads' => -> { Thread.new { sleep } },
  'churn' => -> { Shop::RECENT.shift && Shop::RECENT << item }
}.freeze

def leak(count, *kinds)
  kinds.each { |kind| Integer(count).times { KINDS.fetch(kind).call } }
  Thread.pass until (Thread.list - [Thread.current]).all?(&:stop?)
  'leaked'
end

def compact
  GC.verify_compaction_references(toward: :empty, (RUBY_VERSION >= '3.2' ? :expand_heap : :double_heap) => true)
  'compacted'
end

# Answers from the middle of a request, and ends it at the next line.
def request(count)
  items = Array.new(Integer(count)) { |number| Passing.new(number) }
  puts 'in flight'
  $stdin.gets
  "served #{items.size}"
end

# Requests that follow each other for ever, and keep their objects in a local of their thread.
def serve(count)
  $inbox << lambda do
    loop do
      Integer(count).times { |number| Thread.current[:log] << Passing.new(number) }
      $done << true if $done.num_waiting > 0
      Thread.pass
      Thread.current[:log].clear
    end
  end
  $done.pop
  'serving'
end

def native(mebibytes)
  require 'fiddle'
  size = Integer(mebibytes) << 20
  Fiddle::Pointer.new(Fiddle.malloc(size))[0, size] = 'x' * size
  GC.start
  'leaked'
end

def address_of(expression)
  require 'objspace'
  format('0x%x', ObjectSpace.dump(eval(expression))[/0x\h+/].hex)
end

def dump_all(path)
  require 'objspace'
  File.open(path, 'w') do |file|
    3.times { GC.start }
    ObjectSpace.dump_all(output: file)
  end
  'dumped'
end

def fill(count) # @fill
  $filling = Array.new(Integer(count)) do |number|
    [Item.new(number), { number => number * 1e300 }, number.to_s.to_sym, 2**70 + number, /x#{number}/, Shop::Tally.new,
     -> { number }, Rational(1, number + 2), 'é' * 50, number.method(:succ), (1..number)]
  end
  $shared = [('z' * 1000).dup, $filling[1..-1], method(:fill), 'abc'.match(/b/), "hunter2 \"\n".dup]
  'filled'
end

def start_worker
  fork { sleep }
end

def gc_count
  GC.count
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  puts send(*line.split)
end
