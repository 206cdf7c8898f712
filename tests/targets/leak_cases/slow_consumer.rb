# After reports on exporters with an unbounded queue: the sender takes two events for every three that arrive.
class Exporter
  def initialize
    @pending = Queue.new
    @turns = Queue.new
    Thread.new { @pending.pop.to_s while @turns.pop }
  end

  def export(event)
    @pending << event # @cause
  end

  def let_send(events) = events.times { @turns << true }
end

EXPORTER = Exporter.new
count = 0
loop do
  3.times { |i| EXPORTER.export({ span: "span-#{count}-#{i}", attributes: "key=value " * 20 }) }
  EXPORTER.let_send(2)
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
