# Gives a JIT 300 methods to compile, none of which allocates. Then makes one buffer.
$stdout.sync = true
300.times { |i| eval "def m#{i}(x) = x > 3 ? x * #{i} + 1 : x - 1" }
eval "def call_all(x); #{Array.new(300) { |i| "m#{i}(x)" }.join(';')}; end"
puts 'ready'
while $stdin.gets
  100.times { |i| call_all(i) }
  _buffer = 'x' * 1_000_000
  puts 'done'
end
