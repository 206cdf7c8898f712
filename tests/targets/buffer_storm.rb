# Usage: ruby buffer_storm.rb [ractors]
#
# Threads and Fibers grow, shrink and check large and small buffers, some without the GVL, while the
# heap is compacted and children are forked. Answers each line once all of that has gone on.
require 'zlib'

PIECE = ('0123456789' * 300).freeze
PACKED = Zlib::Deflate.deflate(PIECE * 40).freeze

def build_and_check(length)
  text = String.new
  list = []
  table = {}
  length.times do |i|
    text << PIECE
    list.concat([i] * 150)
    table[i] = [i] * 9
  end
  text.slice!(PIECE.size..-1)
  raise 'a buffer is damaged' unless text == PIECE && list.size == length * 150 && table[length - 1].last == length - 1
end

PROGRESS = {}

def repeat(name)
  PROGRESS[name] = 0
  Thread.new do
    loop do
      yield
      PROGRESS[name] += 1
      Thread.pass
    end
  end
end

$stdout.sync = true
Thread.abort_on_exception = true
repeat(:buffers) { build_and_check(60) }
repeat(:fiber) { Fiber.new { build_and_check(20) }.resume }
repeat(:thread) { Thread.new { build_and_check(20) }.join }
repeat(:zlib) { raise 'zlib gave other bytes' unless Zlib::Inflate.inflate(PACKED) == PIECE * 40 }
repeat(:bignum) { raise 'a division is wrong' unless (7**120_000).divmod(7**60_000).last.zero? }
if ARGV.include?('ractors')
  Warning[:experimental] = false
  repeat(:ractor) { Ractor.new { build_and_check(40) }.then { |ractor| ractor.respond_to?(:take) ? ractor.take : ractor.value } }
else
  repeat(:fork) do
    sleep 0.05
    child = fork do
      build_and_check(20)
      exit!(0)
    end
    raise 'a child failed' unless Process.wait2(child).last.success?
  end
  # Compaction has crashes of its own before 3.1.
  repeat(:compaction) { sleep(0.05) && GC.compact } if RUBY_VERSION >= '3.1'
end
puts 'ready'
while $stdin.gets
  before = PROGRESS.dup
  sleep 0.01 until before.all? { |name, count| PROGRESS[name] > count + 1 }
  puts 'all is running'
end
exit!(0)
