# A thread's log that is only created, empty, some time after the start, and is then never cleared.
def note(event)
  (Thread.current[:events] ||= []) << [event] # @cause
end

puts "ready"
$stdout.flush
sleep 3
count = 0
loop do
  note("event #{count += 1}")
  sleep 0.01
end
