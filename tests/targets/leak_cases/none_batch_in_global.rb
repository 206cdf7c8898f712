# Not a leak: a global gathers events for 16 seconds, and then a new Array takes over.
def event(number) = "event #{number} " + "payload " * 20

$events = Array.new(2_900) { event(_1) }
count = 0
loop do
  5.times { $events << event(count) }
  $events = [] if $events.size >= 4_000 + count / 2
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
