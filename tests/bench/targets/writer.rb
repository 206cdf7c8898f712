# frozen_string_literal: true

# For each number on its input, writes a byte that many times, and answers with the nanoseconds
# that one write took. That is elapsed time, since a tracer's own work is in another process.

sink = File.open(File::NULL, 'w')
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  count = Integer(line)
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  count.times { sink.syswrite('x') }
  puts (Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - began).fdiv(count)
end
