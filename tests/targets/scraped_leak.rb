# Leaks about 1 MB a second, under a title that would break a careless label.
module Audit
  EVENTS = []

  def self.record
    EVENTS << ('x' * 100)
  end
end

Process.setproctitle("jobs \"a\\b\"} \n\xff worker 3")
STDOUT.sync = true
puts 'ready'
loop do
  100.times { Audit.record }
  sleep 0.01
end
