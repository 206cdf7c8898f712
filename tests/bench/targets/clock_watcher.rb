# frozen_string_literal: true

# Reads the clock without a pause. It answers each line with the longest gap between two readings
# since the line before, in milliseconds.

POLL_NANOSECONDS = 1_000_000

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
end

$stdout.sync = true
puts 'ready'
longest = 0
previous = next_poll = now
loop do
  current = now
  longest = current - previous if current - previous > longest
  previous = current
  next if current < next_poll

  next_poll = current + POLL_NANOSECONDS
  Object.new # Whatever a hook does on its first calls is a stall too.
  input = $stdin.read_nonblock(64, exception: false) or break
  next if input == :wait_readable

  puts longest / 1e6
  longest = 0
  previous = now
end
