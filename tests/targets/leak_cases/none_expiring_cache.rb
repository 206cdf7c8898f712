# Not a leak, though often reported as one: sessions pile up for eight seconds, and then expire as fast as they come.
class Sessions
  LIFETIME = 8

  def initialize
    @entries = {}
  end

  def write(id, data)
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    @entries[id] = [now + LIFETIME, data]
    @entries.shift while @entries.first[1][0] < now
  end
end

SESSIONS = Sessions.new
count = 0
loop do
  2.times { |i| SESSIONS.write("session-#{count}-#{i}", { cart: "item " * 40 }) }
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
