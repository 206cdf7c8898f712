# Usage: ruby stormy.rb
#
# Threads allocate and check what they made, others come and go, and GC.stress is switched on and
# off, all while it is sent SIGUSR1. Takes `allocate N` and `verify` on its input.

class Counted; end
Link = Struct.new(:number, :text, :rest)

def allocate(count)
  count.times { Counted.new } # @counted
  "allocated #{count}"
end

def build_and_check(length)
  chain = (1..length).inject(nil) { |rest, number| Link.new(number, "link #{number}", rest) }
  length.downto(1) do |number|
    abort 'an object is damaged' unless chain.number == number && chain.text == "link #{number}"
    chain = chain.rest
  end
end

PROGRESS = Hash.new(0)
CALM = Mutex.new

def repeat(name)
  Thread.new do
    loop do
      yield
      PROGRESS[name] += 1
      Thread.pass
    end
  end
end

# Every kind of work must go on.
def verify(names)
  before = PROGRESS.dup
  sleep 0.01 until names.all? { |name| PROGRESS[name] > before[name] }
  'all is running'
end

$stdout.sync = true
Thread.abort_on_exception = true
trap(:USR1) { PROGRESS[:signals] += 1 }
3.times { |index| repeat(index) { build_and_check(GC.stress ? 1 : 200) } }
repeat(:churn) { Thread.new { build_and_check(GC.stress ? 1 : 20) }.join }
repeat(:stress) do
  sleep 0.1
  CALM.synchronize do
    GC.stress = true
    build_and_check(3)
    GC.stress = false
  end
end
puts 'ready'
while (line = $stdin.gets)
  command, count = line.split
  puts command == 'verify' ? verify([0, 1, 2, :churn, :stress, :signals]) : CALM.synchronize { allocate(count.to_i) }
end
