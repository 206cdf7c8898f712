# Usage: ruby storing.rb [ractors]
#
# Threads store into old objects in each hooked way and check what they stored. It does what each
# line of its input says meanwhile: "compact", "stress", "fork" or "verify".
$VERBOSE = nil
$stdout.sync = true
Thread.abort_on_exception = true

class Storer
  attr_reader :rounds

  def initialize
    @list = []
    @table = {}
    @text = String.new
    @rounds = 0
  end

  def round(size)
    size.times do |number|
      @list << number.to_s
      @list.concat([number])
      @table[number] = Thread.current[:last] = @last = [number]
      @text << 'ab'
    end
    expected = [Array.new(size) { |number| [number.to_s, number] }.flatten, Array.new(size) { |number| [number] }, 'ab' * size]
    abort 'a holder is damaged' unless expected == [@list, @table.values, @text]
    [@list, @table, @text].each(&:clear)
    @rounds += 1
  end
end

def compact
  return GC.start unless GC.respond_to?(:compact)

  Array.new(5000) { Object.new }
  GC.compact
end

def fork_and_store
  child = fork { Storer.new.tap { 4.times { GC.start } }.round(100) && exit!(0) }
  Process.wait2(child)[1].success? or abort 'the child failed'
end

storers = Array.new(3) { Storer.new }
4.times { GC.start }
storers.each { |storer| Thread.new { loop { storer.round(GC.stress ? 1 : 50) && Thread.pass } } }
2.times { Ractor.new { Storer.new.then { |storer| loop { storer.round(50) && sleep(0.001) } } } } if ARGV.include?('ractors')
puts 'ready'
while (line = $stdin.gets)
  before = storers.map(&:rounds)
  compact if line =~ /compact/
  fork_and_store if line =~ /fork/
  GC.stress = true if line =~ /stress/
  Thread.pass until storers.zip(before).all? { |storer, rounds| storer.rounds > rounds }
  GC.stress = false
  puts 'sound'
end
exit!(0)
